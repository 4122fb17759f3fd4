"""Partial pairs, which leave to PyTorch what the writer lacks."""

import json

import pytest
import torch

from inductor.pairs import build_pairs
from writer.cases import ROWS, Case, write_tasks

FLAT = "torch.randn(batch, width)"
PACKED = """
packed = nn.utils.rnn.pack_padded_sequence(x, lengths.tolist(), batch_first=True, enforce_sorted=False)
packed, state = self.rnn(packed)
return *nn.utils.rnn.pad_packed_sequence(packed, batch_first=True), state
"""
SEQUENCES = {"x": "torch.randn(batch, 5, width)", "lengths": "torch.randint(1, 6, (batch,))"}
CASES = {
    "Selects": Case("", 0, {"x": ROWS}, "chosen = x[x[..., 0] > 0]\nreturn chosen.softmax(-1), (x[x > 1] ** 2).sum()"),
    "Acts": Case(
        "",
        0,
        {"x": FLAT},
        """
        policy = torch.distributions.Categorical(self.fc(x).softmax(-1))
        return policy.sample(), torch.distributions.Normal(self.fc(x), 1.0)
        """,
        "self.fc = nn.Linear(width, 5)",
    ),
    "Writes": Case(
        "",
        0,
        {"x": FLAT},
        """
        y = x.sin()
        front = y[:, :2]
        front += x.cos()[:, :2]
        y.data.clamp_(max=0.5)
        x *= 2
        F.relu(y[1:], inplace=True)
        return y.exp()
        """,
    ),
    "Chooses": Case(
        "",
        0,
        {"x": FLAT},
        "if self.squashes:\n    x = x.tanh()\nreturn x.sin() if random.random() < 0.5 else x.cos()",
        "self.squashes = squashes",
        helpers="import random",
        options=", squashes=False",
    ),
    "Ranks": Case("", 0, {"x": ROWS}, "return [part.cumsum(0) for part in (x.sin(), x[0].cos())]"),
    "Unfit": Case(
        "", 0, {"x": FLAT}, "return F.gumbel_softmax(self.fc(x), hard=True)", "self.fc = nn.Linear(width, 5)"
    ),
    "PackedLstm": Case("", 0, SEQUENCES, PACKED, "self.rnn = nn.LSTM(width, 8, 2, bidirectional=True)"),
    "PackedGru": Case("", 0, SEQUENCES, PACKED, "self.rnn = nn.GRU(width, 8)"),
}


@pytest.fixture(scope="module")
def pairs(kettlecorn, tmp_path_factory):
    tasks = write_tasks(tmp_path_factory.mktemp("tasks"), CASES)
    return build_pairs(kettlecorn, tmp_path_factory, tasks, generator="partial")


@pytest.mark.parametrize("count", [0, 1, 40])
def test_a_selection_may_have_any_size(pairs, executor, count):
    x = -torch.rand(40, 2, 7)
    x[:count, 0, 0] = 3
    torch.testing.assert_close(pairs["Selects"].new(7)(x), pairs["Selects"].original(7)(x))


def test_a_branch_that_never_ran_stays_in_pytorch(pairs, executor):
    x = torch.randn(3, 7)
    out = pairs["Chooses"].new(7, squashes=True)(x)
    assert any(torch.allclose(out, wave(x.tanh()), atol=1e-5) for wave in (torch.sin, torch.cos))


@pytest.mark.parametrize("name", ["PackedLstm", "PackedGru"])
def test_a_packed_recurrence_has_kernels(pairs, name):
    assert "self.rnn(" not in pairs[name].row["triton_code"]


def test_it_is_the_last_resort_and_needs_real_work(kettlecorn, tmp_path):
    cases = {
        "Draws": Case("", 0, {"x": FLAT}, "return torch.bernoulli(x.sigmoid())"),
        "Idles": Case("", 0, {"x": ROWS}, "return torch.bernoulli(torch.special.ndtr(x)), x[0, 0].sin()"),
    }
    arguments = ["--synthetic-data-dir", write_tasks(tmp_path, cases), "--device", "cpu", "--json"]
    summary = json.loads(kettlecorn("build", *arguments, "--run-dir", tmp_path / "run").stdout)
    assert (summary["verified"], summary["pure"], summary["dropped"]) == (1, 0, {"random": 1})
