"""With other constructor arguments, or in the other mode, a written pair is right or raises."""

import contextlib
import sqlite3

import pyarrow.parquet
import pytest
import torch
from torch import nn

from inductor.pairs import Pair
from writer.cases import ROWS, Case, write_tasks


def case(default, other, layers, forward, helpers=""):
    """A model whose constructor also takes `choice`, and another value for that."""
    return Case("", 0, {"x": ROWS}, forward, layers, helpers, f", choice={default}"), other


CASES = {
    "Appended": case(
        2,
        3,
        """
        self.net = nn.Sequential()
        for _ in range(choice):
            self.net.append(nn.Linear(width, width))
        """,
        "return self.net(x)",
    ),
    "Named": case(
        False,
        True,
        """
        layers = collections.OrderedDict(first=nn.Linear(width, width))
        if choice:
            layers["last"] = nn.ReLU()
        self.net = nn.Sequential(layers)
        """,
        "return self.net(x)",
        "import collections",
    ),
    "Copied": case("nn.ReLU()", nn.Tanh(), "self.act = copy.deepcopy(choice)", "return self.act(x) * x", "import copy"),
    "Replaced": case(
        False,
        True,
        "self.act = nn.ReLU()\nconfigure(self, choice)",
        "return self.act(x) + x",
        """
        def configure(model, choice):
            if choice:
                model.act = nn.Tanh()
        """,
    ),
    "InPlace": case(False, True, "self.act = nn.ReLU(inplace=choice)", "h = x * 2\nreturn self.act(h) + h"),
    "Chosen": case("F.glu", nn.functional.softmax, "self.act = choice", "return self.act(x, -1)"),
    "Dropped": case(
        0,
        0,
        "self.drop = nn.Dropout(0.5)",
        "return torch.tanh(x) + gate(self.drop(x))",
        """
        def gate(a):
            u, v = a.chunk(2, -1)
            return torch.cat((u * v, v), -1)
        """,
    ),
    "Decays": case(
        0,
        0,
        'self.register_buffer("scale", torch.ones(width))',
        "y = x * self.scale\nshift = decay(self)\nreturn y + shift",
        """
        def decay(model):
            if model.training:
                model.scale.mul_(0.5)
            return 1.0
        """,
    ),
}
ALIASED, _ = case(
    1, 0, "self.steps = choice", "h = x\nfor _ in range(self.steps):\n    h = torch.tanh(h)\nh += 1\nreturn h * x"
)


@pytest.fixture(scope="module")
def run(kettlecorn, tmp_path_factory):
    cases = {name: model for name, (model, _) in CASES.items()} | {"Aliased": ALIASED}
    tasks, folder = write_tasks(tmp_path_factory.mktemp("tasks"), cases), tmp_path_factory.mktemp("run")
    flags = ["--generator", "writer", "--device", "cpu", "--keep-benchmarks"]
    done = kettlecorn("build", "--synthetic-data-dir", tasks, "--run-dir", folder, *flags)
    assert done.returncode == 0, done.stderr
    return folder


def output_of(cls, choice, training):
    torch.manual_seed(0)
    return cls(24, choice).train(training)(torch.randn(3, 5, 24))


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("training", [False, True])
def test_a_pair_is_right_or_raises(run, executor, tmp_path, name, training):
    rows = pyarrow.parquet.read_table(run / "datasets/dataset.parquet").to_pylist()
    pair = Pair(next(row for row in rows if row["entry_point"] == name), tmp_path)
    expected = got = output_of(pair.original, CASES[name][1], training)
    with contextlib.suppress(AssertionError):
        got = output_of(pair.new, CASES[name][1], training)
    torch.testing.assert_close(got, expected, rtol=2e-2, atol=2e-2)


def test_a_write_that_another_name_might_see_is_left_to_inductor(run):
    store = sqlite3.connect(run / "kettlecorn.sqlite")
    assert store.execute("SELECT name, reason FROM classes WHERE reason IS NOT NULL").fetchall() == [
        ("Aliased", "unwritable")
    ]
