import subprocess
import sys

import pytest
import sympy
from torch.utils._sympy.functions import FloorDiv, ModularIndexing

from kettlecorn.private_torch.inductor_shortcuts import join_digits

# Lowering changes a process for good, so it gets one of its own. That forks, to lower with and without shortcuts.
PROGRAM = """
import os, sys, torch
from torch import nn
from kettlecorn.private_torch import inductor_codegen
from kettlecorn.private_torch.inductor_sizes import Sizes
from kettlecorn.private_torch.inductor_trace import Source, record

child = os.fork()
if child == 0:
    inductor_codegen.take_shortcuts = lambda: None
else:
    os.waitpid(child, 0)
inductor_codegen._prepare()
model, sizes = nn.Conv2d(2, 4, 3, stride=2), Sizes()
x = sizes.stand_in(torch.ones(2, 2, 12, 14), [[3], [], [9], [11]])
tensors = [x, *model.parameters()]
traced = record(lambda: [model(x).flatten(2).transpose(1, 2).softmax(1)], [*map(Source, tensors)], sizes.mode)
text = inductor_codegen.generate(traced.graph, tensors, sizes=sizes)
code = [line for line in text.splitlines() if not line.startswith("# kernel path")]
print(code, sizes.conditions({}), flush=True)
os._exit(0)
"""


def test_shortcuts_change_neither_the_module_nor_its_conditions():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    without, with_them = done.stdout.splitlines()
    assert "tl.dot" in without and "s2 >= " in without
    assert with_them == without


x, y, n = sympy.symbols("x y n", integer=True, positive=True)


@pytest.mark.parametrize(
    ("index", "joined"),
    [
        (ModularIndexing(x, 1, 8) + 8 * ModularIndexing(x, 8, 4), ModularIndexing(x, 1, 32)),
        (3 * ModularIndexing(x, 2, 5) + 15 * FloorDiv(x, 10) + y, 3 * FloorDiv(x, 2) + y),
        (ModularIndexing(x, 1, n) + n * ModularIndexing(x, n, 3) + 3 * n * FloorDiv(x, 3 * n), x),
        (ModularIndexing(x, 1, 8) + 9 * ModularIndexing(x, 8, 4), None),
        (ModularIndexing(x, 1, 8) + 8 * ModularIndexing(y, 8, 4), None),
        (ModularIndexing(x, 1, 8) + 8 * ModularIndexing(x, 16, 4), None),
        (ModularIndexing(x, 1, 8) ** 2 + 8 * FloorDiv(x, 8), None),
    ],
)
def test_only_neighbouring_digits_are_joined(index, joined):
    assert join_digits(index) == (index if joined is None else joined)
    for value in range(1, 100):
        assert join_digits(index).subs({x: value, y: 41, n: 7}) == index.subs({x: value, y: 41, n: 7})
