"""Habits of research code that once cost a class its pair."""

import json

import pytest
import torch

from inductor.pairs import build_pairs
from writer.cases import IMAGE, ROWS, Case, write_tasks

FROZEN = """
class Frozen(nn.Module):
    def train(self, mode=True):
        super().train(False)
"""
HIDES_WEIGHTS = """
class Part(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.fc = nn.Linear(width, 9)
        self.modules = [self.fc]

    def named_parameters(self):
        return []

    def forward(self, x):
        return self.fc(x)
"""
CASES = {
    "AlwaysDrops": Case("", 0, {"x": ROWS}, "return F.dropout(x.sin(), 0.3).cos()"),
    "Samples": Case(
        "",
        0,
        {"x": ROWS},
        """
        policy = torch.distributions.Normal(x.sin(), F.softplus(x) + 0.1)
        action = policy.rsample()
        return action.tanh(), policy.log_prob(action), policy.sample(), policy.entropy()
        """,
    ),
    "Chooses": Case("", 0, {"x": ROWS}, "return F.gumbel_softmax(x.sin(), tau=0.7)"),
    "Freezes": Case("", 0, {"x": ROWS}, "return x.sin()", helpers=FROZEN),
}
CASES |= {
    "HalvesTwoRanks": Case(
        "",
        0,
        {"x": IMAGE},
        "return maxout(x), maxout(x.flatten(1))",
        helpers="def maxout(x):\n    first, second = x.chunk(2, 1)\n    return torch.max(first, second)",
    ),
    "GatesTwoRanks": Case(
        "",
        0,
        {"x": "torch.randn(batch, 9, 11, 2 * width)"},
        "return gate(x), gate(x[:, 0, 0].sin())",
        helpers="def gate(x):\n    value, score = x.chunk(2, -1)\n    return value * score.sigmoid()",
    ),
    "PairsOperands": Case(
        "",
        0,
        {"x": ROWS},
        'return torch.einsum("bnd,df->bnf", (x.sin(), self.weight)).relu()',
        "self.weight = nn.Parameter(torch.randn(width, 24))",
    ),
    "Fills": Case("", 0, {"x": ROWS}, "y = x.sin()\ny[y < 0] = 2\nx[x > 1] = 0\nreturn y + x"),
    "FillsData": Case("", 0, {"x": ROWS}, "y = x.sin()\ny.data.masked_fill_(x > 1, -9)\nreturn y.softmax(-1)"),
    "ScalesPart": Case("", 0, {"x": ROWS}, "y = x.sin()\ny[:, 0].mul_(2).add_(x[:, 1])\nreturn y.exp()"),
    "ClampsViews": Case(
        "",
        0,
        {"x": ROWS},
        """
        y = x * 3
        first, second = y[:, 0], y[:, 1]
        first.data.clamp_(max=1e6)
        second = second.clamp_(max=2e6).mul_(2)
        return y + 1, second
        """,
    ),
    "ChoosesTarget": Case(
        "",
        0,
        {"x": ROWS},
        "y, z = x.sin(), x.cos()\n(y if self.first else z).mul_(2)\nreturn y - z",
        "self.first = False",
    ),
    "ScalesInput": Case("", 0, {"x": ROWS}, "y = x.type(torch.float)\ny = y.mul_(0.3)\nreturn y.tanh()"),
    "CallsInPlace": Case("", 0, {"x": ROWS}, "y = x.cos().squeeze(0)\nF.relu_(y)\nreturn y.exp()"),
    "FillsViewed": Case("", 0, {"x": ROWS}, "y = x * 2\nflat = y.view(-1)\ny[y > 1e6] = 0\nreturn flat + 1"),
    "AddsMasks": Case("", 0, {"x": ROWS}, "return x * ((x > 0) + (x > 1)) + ((x > 0).long() + (x > 1).long())"),
    "Remembers": Case(
        "",
        0,
        {"x": ROWS},
        "self.calls.append(1)\nif len(self.calls) > 1000:\n    return x.cos()\nreturn x.sin().exp().sqrt()",
        "self.calls = []",
    ),
    "MaskedMean": Case("", 0, {"x": ROWS}, "return x.cos()[x > 0].mean() + torch.sum(x[x < 1])"),
    "OneHot": Case("", 0, {"x": ROWS}, "best = (x - 1).abs().argmin(-1)\nreturn F.one_hot(best, 30).float() * 2"),
    "Segments": Case(
        "",
        0,
        {"x": IMAGE, "labels": "torch.randint(3, (batch, 9, 11))"},
        "return self.loss(x, labels) + F.cross_entropy(x, labels, size_average=False)",
        "self.loss = nn.CrossEntropyLoss(torch.rand(width), ignore_index=1)",
    ),
    "NoDevice": Case(
        "",
        0,
        {"x": ROWS},
        "return x * torch.randn(x.shape) + torch.FloatTensor(x.size(-1)).fill_(2) + self.fc(torch.ones(x.shape) * x)",
        "self.fc = nn.Linear(width, width)",
    ),
    "Branches": Case("", 0, {"x": ROWS}, "if x.max() > 1000:\n    return x.tanh()\nreturn x.sin()"),
    "Caches": Case(
        "",
        0,
        {"x": ROWS},
        """
        if self.size == x.size(-1):
            window = self.window
        else:
            window = self.window = torch.eye(x.size(-1)).flip(0).type_as(x)
            self.size = x.size(-1)
        return x @ window
        """,
        "self.size, self.window = 1, torch.ones(1, 1)",
    ),
    "Scripted": Case(
        "", 0, {"x": ROWS}, "return bent(x)", helpers="@torch.jit.script\ndef bent(x):\n    return x.atan()"
    ),
    "Private": Case("", 0, {"x": ROWS}, "return self.__fc(x).relu()", "self.__fc = nn.Linear(width, 4)"),
    "HidesWeights": Case(
        "",
        0,
        {"x": ROWS},
        "return self.part(x).erf()",
        "self.part = Part(width)",
        helpers=HIDES_WEIGHTS,
    ),
    "Shadows": Case("", 0, {"x": ROWS}, "return x.sin() * F + tl", helpers="F, tl = 2, 3"),
    "Configured": Case(
        "",
        0,
        {"x": ROWS},
        "return self.fc(x).tanh()",
        "self.fc = nn.Linear(width, options.classes)",
        helpers="import argparse\noptions = argparse.Namespace()\noptions.classes = 20",
    ),
    "Accumulates": Case(
        "",
        0,
        {"x": IMAGE},
        "total = x.new_zeros(1)\nfor _ in range(2):\n    total = total + self.conv(x)\nreturn total",
        "self.conv = nn.Conv2d(width, 4, 1)",
    ),
    "Inherits": Case(
        "",
        0,
        {"x": IMAGE},
        "return self.pool.forward(self.block(x))",
        "self.block, self.pool = Block(Padded(width, 4, 3), nn.ReLU()), nn.MaxPool2d(2)",
        helpers="""
        class Padded(nn.Conv2d):
            def forward(self, x):
                return super().forward(F.pad(x, (2, 0, 2, 0)))


        class Block(nn.Sequential):
            def forward(self, x):
                return super(Block, self).forward(x) * 2
        """,
    ),
    "Integers": Case("", 0, {"n": "torch.randint(1, 9, (batch, width))"}, "return n.log() + n.sqrt()"),
}
GIVEN = """
import abc
import enum

import torch
import torch.nn as nn


class Kind(enum.Enum):
    PLAIN = 1


class Config:
    kind = Kind.PLAIN


class Base(nn.Module, abc.ABC):
    @abc.abstractmethod
    def report(self):
        raise NotImplementedError


class Given(Base):
    def __init__(self, config):
        super().__init__()
        assert isinstance(config, Config)
        self.fc = {Kind.PLAIN: nn.Linear}[config.kind](8, 4)

    def report(self):
        return 0

    def forward(self, x):
        return self.fc(x)


def get_inputs():
    return [torch.randn(3, 8)]


def get_init_inputs():
    return [[Config()], {}]
"""
LAYERS = """
import torch
import torch.nn as nn


class Layers(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Linear(8, 4), nn.ELU())


def get_inputs():
    return [torch.randn(3, 8)]


def get_init_inputs():
    return []
"""
MEASURES = Case(
    "",
    0,
    {"x": ROWS},
    "return self.fc(x)",
    "self.fc = nn.Linear(width, 4)\nself.size = self(torch.ones(width)).numel()",
)
BESSEL = Case("", 0, {"x": ROWS}, "return torch.special.i0(x - 1).float() * 2")
OLD_SIGNATURE = Case("", 0, {"x": ROWS}, "return torch.baddbmm(1, x[:, :, :1], 1, x, x.transpose(1, 2))")
# The writer lacks `i0`. Inductor's pair for any batch is wrong for a batch of 1, and its fixed one refuses that.
SQUEEZES = Case("", 0, {"x": "torch.randn(batch, width)"}, "return torch.special.i0(x).sum(1, keepdim=True).squeeze()")


@pytest.fixture(scope="module")
def pairs(kettlecorn, tmp_path_factory):
    tasks = write_tasks(tmp_path_factory.mktemp("tasks"), CASES)
    task = tasks / "Freezes.py"
    task.write_text(task.read_text().replace("Freezes(nn.Module)", "Freezes(Frozen)"))
    (tasks / "Given.py").write_text(GIVEN)
    (tasks / "Layers.py").write_text(LAYERS)
    return build_pairs(kettlecorn, tmp_path_factory, tasks, generator="writer")


@pytest.mark.parametrize("name", ["AlwaysDrops", "Samples", "Chooses"])
def test_a_seed_gives_a_random_model_the_same_draws(pairs, executor, name):
    pair, x = pairs[name], torch.randn(5, 7)
    results = [(torch.manual_seed(0), cls(7).eval()(x))[1] for cls in (pair.new, pair.original)]
    torch.testing.assert_close(*results)
    assert pair.row["pure"]


@pytest.mark.parametrize("name", [*CASES, "Given", "Layers"])
def test_each_habit_gives_a_pure_pair(pairs, name):
    assert pairs[name].row["pure"]


def test_a_write_to_a_view_shows_though_no_trial_needed_it(pairs, executor):
    pair, x = pairs["ClampsViews"], torch.full((2, 3, 7), 1e7)
    torch.testing.assert_close(pair.new(7)(x), pair.original(7)(x))


def test_a_write_goes_to_the_tensor_that_is_chosen(pairs, executor):
    model, x = pairs["ChoosesTarget"].new(7), torch.randn(2, 3, 7)
    model.first = True
    torch.testing.assert_close(model(x), 2 * x.sin() - x.cos())


def test_a_write_to_data_is_fused(pairs):
    assert pairs["FillsData"].row["triton_code"].count("@triton.jit") == 1


def test_a_branch_on_values_stays_though_no_input_took_it(pairs, executor):
    x = torch.full((2, 3, 7), 2000.0)
    torch.testing.assert_close(pairs["Branches"].new(7)(x), x.tanh())


def test_a_write_shows_through_a_view(pairs, executor):
    assert pairs["FillsViewed"].new(7)(torch.full((2, 3, 7), 1e7)).eq(1).all()


def test_a_branch_on_a_growing_list_stays(pairs, executor):
    model, x = pairs["Remembers"].new(7), torch.randn(2, 3, 7)
    model.calls += [1] * 1000
    torch.testing.assert_close(model(x), x.cos())


def test_a_private_layer_keeps_its_key(pairs):
    assert list(pairs["Private"].new(7).state_dict()) == list(pairs["Private"].original(7).state_dict())


def test_inductor_takes_constructors_that_check_their_arguments_or_call_forward(kettlecorn, tmp_path_factory):
    tasks = write_tasks(tmp_path_factory.mktemp("tasks"), {"Measures": MEASURES})
    (tasks / "Given.py").write_text(GIVEN)
    assert set(build_pairs(kettlecorn, tmp_path_factory, tasks)) == {"Given", "Measures"}


@pytest.mark.parametrize("case", [BESSEL, OLD_SIGNATURE], ids=["behind a cast", "scalars among a product's operands"])
def test_the_writer_refuses_what_it_lacks(kettlecorn, tmp_path, case):
    tasks = write_tasks(tmp_path, {"Lacking": case})
    arguments = ["--synthetic-data-dir", tasks, "--device", "cpu", "--generator", "writer", "--json"]
    assert json.loads(kettlecorn("build", *arguments, "--run-dir", tmp_path / "run").stdout)["dropped"] == {
        "unwritable": 1
    }


def test_a_less_general_pair_gives_up_the_workloads_that_it_refuses(kettlecorn, tmp_path):
    (tmp_path / "model.py").write_text(SQUEEZES.source("Squeezes").partition("batch = ")[0])
    done = kettlecorn("build", tmp_path / "model.py", "--run-dir", tmp_path / "run", "--device", "cpu", "--json")
    assert json.loads(done.stdout)["verified"] == 1, done.stdout
