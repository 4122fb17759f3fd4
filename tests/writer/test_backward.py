"""Pairs with a backward pass. The judge has compared their gradients at the tasks' sizes."""

import re

import pytest
import torch
from torch.utils._pytree import tree_leaves

from inductor.pairs import build_pairs
from writer.cases import CASES, IMAGE, ROWS, Case, write_tasks

LANGUAGE_MODEL = Case(
    "",
    0,
    dict.fromkeys(("ids", "targets"), "torch.randint(0, 16, (batch, length))"),
    """
    x = self.table(ids)
    q, k, v = self.qkv(self.first(x)).unflatten(-1, (3, 2, -1)).permute(2, 0, 3, 1, 4)
    x = x + F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)
    x = x + self.down(F.gelu(self.up(self.second(x))))
    return F.cross_entropy(self.head(x).flatten(0, 1), targets.flatten(), reduction="none")
    """,
    """
    self.table, self.head = nn.Embedding(16, width), nn.Linear(width, 16)
    self.first, self.second = nn.LayerNorm(width), nn.RMSNorm(width)
    self.qkv, self.up, self.down = nn.Linear(width, 3 * width), nn.Linear(width, 40), nn.Linear(40, width)
    """,
    sizes=(4, 9, 16),
)
NORMALISED = Case(
    "",
    0,
    {"x": IMAGE},
    "return F.relu(self.norm(self.conv(x)))",
    "self.conv, self.norm = nn.Conv2d(width, 6, 3, 2, 1, groups=2), nn.BatchNorm2d(6)",
    sizes=(3, 1, 4),
)
BOUNDED = Case(
    "",
    0,
    {"x": ROWS},
    "return x.clamp(min=self.least) * self.table",
    'self.least = nn.Parameter(torch.zeros(width))\nself.register_buffer("table", torch.randn(width))',
)
POSITIONS = Case(
    "",
    0,
    {"x": ROWS},
    """
    bias = self.project(self.table[: x.size(1)]).sum(-1)
    return ((x + self.table[0]) @ x.mT / 8 + bias).softmax(-1) @ x
    """,
    "self.table, self.project = nn.Parameter(torch.randn(80, width)), nn.Linear(width, 5)",
)
SMALL = (
    "Products",
    "Rotary",
    "Groups",
    "Columns",
    "Running",
    "Messages",
    "GatedUnit",
    "ByHand",
    "GroupedHeads",
    "Widen",
    "Stencil",
)
TRAINED = {name: CASES[name] for name in SMALL} | {"LanguageModel": LANGUAGE_MODEL, "Normalised": NORMALISED}
TRAINED |= {"Bounded": BOUNDED, "Positions": POSITIONS}
FLAGS = ("--backward", "--rules", "strict")


@pytest.fixture(scope="module")
def pairs(kettlecorn, tmp_path_factory):
    tasks = write_tasks(tmp_path_factory.mktemp("tasks"), TRAINED)
    return build_pairs(kettlecorn, tmp_path_factory, tasks, *FLAGS, "--mode", "train", generator="auto")


def models_of(pair):
    torch.manual_seed(0)
    new, original = pair.new(pair.task.width), pair.original(pair.task.width)
    new.load_state_dict(original.state_dict())
    return new, original


def results_of(model, inputs):
    """The outputs, and then the gradients."""
    with torch.enable_grad():
        inputs = [x.clone().requires_grad_(x.is_floating_point()) for x in inputs]
        outputs = tree_leaves(model(*inputs))
        sum(out.sin().sum() for out in outputs).backward()
    return [*outputs, *(x.grad for x in (*inputs, *model.parameters()) if x.requires_grad)]


def assert_same_results(new, original, inputs):
    expected = results_of(original, inputs)
    floor = 1e-3 * max(tensor.norm() for tensor in expected)  # for a gradient that should be zero
    for got, want in zip(results_of(new, inputs), expected, strict=True):
        assert (got - want).norm() <= 0.05 * want.norm() + floor


@pytest.mark.parametrize("name", TRAINED)
def test_both_passes_are_kernels_with_readable_names(pairs, name):
    row = pairs[name].row
    assert (row["generator"], row["pure"], row["backward"], row["mode"]) == ("writer", True, True, "train")
    assert "(torch.autograd.Function):" in row["triton_code"]
    assert not re.search(r"\b(other_other|tmp)\w*", row["triton_code"])


@pytest.mark.parametrize("name", ["Groups", "GatedUnit", "GroupedHeads", "Widen", "Stencil", "Normalised"])
def test_gradients_are_right_at_a_batch_of_one(pairs, executor, name):
    pair = pairs[name]
    pair.task.batch, pair.task.length = 1, 67
    assert_same_results(*models_of(pair), pair.task.get_inputs())


def test_attention_that_rests_on_one_key_gives_its_queries_no_gradient(pairs, executor):
    q = torch.ones(1, 4, 5, 24, requires_grad=True)
    k, v = torch.zeros(1, 1, 5, 24), torch.randn(1, 1, 5, 24)
    k[:, :, 0] = 100
    with torch.enable_grad():
        pairs["GroupedHeads"].new(24)(q, k, v).backward(torch.randn(q.shape))
    assert q.grad.abs().max() < 1e-3


def test_attention_saves_no_matrix_of_scores(pairs, executor):
    pair = pairs["GroupedHeads"]
    pair.task.batch, pair.task.length = 2, 100
    inputs, sizes = [x.requires_grad_() for x in pair.task.get_inputs()], []
    with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(lambda x: sizes.append(x.numel()), print):
        pair.new(pair.task.width)(*inputs)
    assert max(sizes) == inputs[0].numel()


def test_running_statistics_follow_the_batches(pairs, executor):
    new, original = models_of(pairs["Normalised"])
    for step in range(3):
        x = torch.randn(2, 4, 9, 11) + step
        new(x), original(x)
    torch.testing.assert_close(new.state_dict(), original.state_dict(), rtol=1e-2, atol=1e-3)
    assert new.norm.num_batches_tracked == 3


def test_a_gradient_that_a_pair_cannot_give_is_an_error(pairs, executor):
    new, _ = models_of(pairs["Bounded"])
    x = torch.randn(3, 5, 24, requires_grad=True)
    with torch.enable_grad():
        with pytest.raises(AssertionError):
            torch.autograd.grad(new(x).sum(), x, create_graph=True)
        new.table.requires_grad_()
        with pytest.raises(AssertionError):
            new(x).sum().backward()
        with pytest.raises(AssertionError):
            pairs["Normalised"].new(4)(torch.randn(1, 4, 1, 1))  # one value has no variance


def test_a_bound_passes_all_of_the_gradient_at_a_tie(pairs, executor):
    assert_same_results(*models_of(pairs["Bounded"]), [torch.randn(3, 5, 24).round()])


def loss_curve(model, device):
    """Each token is the sum of the two before it."""
    optimiser = torch.optim.Adam(model.to(device).parameters(), lr=1e-2)
    generator, losses = torch.Generator().manual_seed(0), []
    for _ in range(50):
        tokens = list(torch.randint(0, 4, (2, 8), generator=generator))
        while len(tokens) < 10:
            tokens.append((tokens[-1] + tokens[-2]) % 4)
        text = torch.stack(tokens, 1).to(device)
        with torch.enable_grad():
            loss = model(text[:, :-1], text[:, 1:]).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return torch.tensor(losses)


def assert_trains_alike(pair, device):
    got, expected = (loss_curve(model, device) for model in models_of(pair))
    assert expected[-1] < 0.5 * expected[0]
    torch.testing.assert_close(got, expected, rtol=0.02, atol=0)


def test_training_follows_pytorchs_loss_curve(pairs, executor):
    assert_trains_alike(pairs["LanguageModel"], "cpu")


@pytest.mark.gpu
def test_training_follows_pytorchs_loss_curve_on_a_gpu(pairs):
    assert_trains_alike(pairs["LanguageModel"], "cuda")


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_every_case_is_verified_on_a_gpu(kettlecorn, tmp_path_factory, precision):
    cases = {name: case for name, case in CASES.items() if name not in ("Choice", "LargeSum", "OddHalves")}
    tasks = write_tasks(tmp_path_factory.mktemp("tasks"), cases)
    flags = (*FLAGS, "--precision", precision, "--executor-seconds", 0)
    built = build_pairs(kettlecorn, tmp_path_factory, tasks, *flags, generator="writer", device="cuda")
    assert {name: pair.row["verified_on"] for name, pair in built.items()} == dict.fromkeys(cases, "cuda")


def test_a_recurrence_that_is_traced_on_meta_tensors_has_its_states_gradients(kettlecorn, tmp_path_factory):
    layer = "self.lstm = nn.LSTM(width, width, batch_first=True)"
    case = Case("", 0, {"x": ROWS}, "return self.lstm(x)[0]", layer, sizes=(2**14, 3, 16))
    tasks = write_tasks(tmp_path_factory.mktemp("tasks"), {"Long": case})
    assert build_pairs(kettlecorn, tmp_path_factory, tasks, *FLAGS, generator="writer")["Long"].row["pure"]


def test_inductor_is_refused_since_it_writes_no_backward_pass(kettlecorn, tmp_path):
    (tasks := tmp_path / "tasks").mkdir()
    write_tasks(tasks, {"Gate": CASES["Gate"]})
    flags = ("--backward", "--generator", "inductor", "--device", "cpu")
    done = kettlecorn("build", "--synthetic-data-dir", tasks, "--run-dir", tmp_path / "run", *flags)
    assert done.returncode == 2
    assert "writes no backward pass" in done.stderr
