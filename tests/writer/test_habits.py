"""Habits of research code that once cost a class its pair."""

import json

import pytest
import torch

from inductor.pairs import build_pairs
from writer.cases import ROWS, Case, write_tasks

FROZEN = """
class Frozen(nn.Module):
    def train(self, mode=True):
        super().train(False)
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
ONE_HOT = Case("", 0, {"x": ROWS}, "best = (x - 1).abs().argmin(-1)\nreturn F.one_hot(best, 30).float() * 2")
# The writer lacks `i0`. Inductor's pair for any batch is wrong for a batch of 1, and its fixed one refuses that.
SQUEEZES = Case("", 0, {"x": "torch.randn(batch, width)"}, "return torch.special.i0(x).sum(1, keepdim=True).squeeze()")


@pytest.fixture(scope="module")
def pairs(kettlecorn, tmp_path_factory):
    tasks = write_tasks(tmp_path_factory.mktemp("tasks"), CASES)
    task = tasks / "Freezes.py"
    task.write_text(task.read_text().replace("Freezes(nn.Module)", "Freezes(Frozen)"))
    return build_pairs(kettlecorn, tmp_path_factory, tasks, generator="writer")


@pytest.mark.parametrize("name", ["AlwaysDrops", "Samples", "Chooses"])
def test_a_seed_gives_a_random_model_the_same_draws(pairs, executor, name):
    pair, x = pairs[name], torch.randn(5, 7)
    results = [(torch.manual_seed(0), cls(7).eval()(x))[1] for cls in (pair.new, pair.original)]
    torch.testing.assert_close(*results)
    assert pair.row["pure"]


def test_train_may_return_nothing(pairs):
    assert pairs["Freezes"].row["pure"]


def test_a_cast_does_not_hide_an_operator_that_the_writer_lacks(kettlecorn, tmp_path):
    tasks = write_tasks(tmp_path, {"OneHot": ONE_HOT})
    arguments = ["--synthetic-data-dir", tasks, "--device", "cpu", "--generator", "writer", "--json"]
    assert json.loads(kettlecorn("build", *arguments, "--run-dir", tmp_path / "run").stdout)["dropped"] == {
        "unwritable": 1
    }


def test_a_less_general_pair_gives_up_the_workloads_that_it_refuses(kettlecorn, tmp_path):
    (tmp_path / "model.py").write_text(SQUEEZES.source("Squeezes").partition("batch = ")[0])
    done = kettlecorn("build", tmp_path / "model.py", "--run-dir", tmp_path / "run", "--device", "cpu", "--json")
    assert json.loads(done.stdout)["verified"] == 1, done.stdout
