import contextlib

import pytest
import torch
import triton
import triton.language as tl
from triton.compiler.compiler import CompiledKernel
from triton.tools.tensor_descriptor import TensorDescriptor

from kettlecorn import cpu
from kettlecorn.private_triton import launches

ON_GPU = torch.cuda.is_available()
DEVICE = "cuda" if ON_GPU else "cpu"


@pytest.fixture
def seen():
    """The launches so far: on the GPU if there is one, and on the executor otherwise."""
    found = []

    @contextlib.contextmanager
    def hook(launch):
        assert launch.written is None
        try:
            yield
        finally:
            found.append(launch)

    if not ON_GPU:
        cpu.enable()
    with launches.observe(hook):
        yield found
    cpu.disable()


@triton.jit
def scale(x, unused, out, n, factor, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, mask=i < n) * factor, mask=i < n)


def test_a_launch_is_described(seen):
    x, out = torch.ones(2, 40, device=DEVICE)
    compiled = scale[(3,)](x, None, out, 40, 2.0, BLOCK=16)
    compiled[(1, 1, 1)](x, None, out, 40, 3.0, 16)
    first, second = seen
    assert (first.name, first.grid, first.file, first.tuning) == ("scale", (3, 1, 1), __file__, False)
    assert first.line == scale.starting_line_number + 1
    assert first.arguments[0] is x and first.arguments[1] is out and first.arguments[2:] == [40, 2.0]
    assert first.flow == [{"target": 1, "sources": [0], "computes": True, "narrowest": 32}]
    assert [first.written, second.written] == ([None, None] if ON_GPU else [[0, 160, 0, 0], [0, 64, 0, 0]])


def test_the_autotuners_trials_are_marked(seen):
    x, out = torch.ones(2, 16, device=DEVICE)
    tuned = triton.autotune([triton.Config({"BLOCK": 16}), triton.Config({"BLOCK": 32})], key=["n"])(scale)
    tuned[(1,)](x, None, out, 16, 2.0)
    assert [launch.tuning for launch in seen] == [True] * (len(seen) - 1) + [False]
    assert (len(seen) > 1) == ON_GPU


def test_a_launch_from_inside_a_trial_is_marked(seen):
    x, out = torch.ones(2, 16, device=DEVICE)
    configs = [triton.Config({"BLOCK": size}) for size in (16, 32)]
    configs[0].pre_hook = lambda named: scale[(1,)](x, None, out, 16, 2.0, BLOCK=16)
    triton.autotune(configs, key=["n"])(scale)[(1,)](x, None, out, 16, 2.0)
    assert seen[0].tuning and not seen[-1].tuning


def test_closing_the_observer_restores_triton():
    before = CompiledKernel.run
    with launches.observe(contextlib.nullcontext):
        assert CompiledKernel.run is not before
    assert CompiledKernel.run is before


def test_tuples_and_descriptors_are_spread_out(seen):
    @triton.jit
    def kernel(pair, out):
        out.store([0], tl.load(pair[0] + tl.arange(0, 16)) + pair[1])

    x, out = torch.ones(2, 16, device=DEVICE)
    kernel[(1,)]((x, 2.0), TensorDescriptor.from_tensor(out, [16]))
    assert (out == 3).all()
    assert seen[0].arguments[0] is x and seen[0].arguments[2] is out
    assert seen[0].flow == [{"target": 2, "sources": [0], "computes": True, "narrowest": 32}]


@triton.jit
def varied(out, x, y, indices, n, CASE: tl.constexpr):
    i = tl.arange(0, 16)
    value = tl.load(x + i)
    if CASE == "cast":
        value = value.to(tl.bfloat16).to(tl.float32)
    elif CASE == "gather":
        value = tl.load(x + tl.load(indices + i) * 2)
    elif CASE == "constant":
        value = i * 2.0
    elif CASE == "loop":
        other = tl.zeros_like(value)
        for _ in range(n):
            value, other = other, tl.load(y + i)
    elif CASE == "branch":
        if tl.load(y) > 0:
            return
    elif CASE == "sum":
        value = tl.sum(value) + tl.zeros_like(value)
    elif CASE == "assembly":
        value = tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [value], tl.float32, True, 1)
    if CASE == "atomic":
        tl.atomic_add(out + i, value)
    else:
        tl.store(out + i, value, mask=tl.load(y + i) > 0 if CASE == "mask" else None)


@pytest.mark.parametrize(
    ("case", "sources", "computes", "narrowest"),
    [
        ("copy", [1], False, 32),
        ("cast", [1], False, 16),
        ("gather", [1, 3], False, 32),
        ("constant", [], False, 0),
        ("loop", [1, 2], False, 32),
        ("mask", [1, 2], True, 32),
        ("branch", [1, 2], True, 32),
        ("sum", [1], True, 32),
        ("atomic", [1], True, 32),
        ("assembly", [1], True, 32),
    ],
)
def test_flow(seen, case, sources, computes, narrowest):
    with contextlib.suppress(cpu.Unsupported):
        varied[(1,)](*torch.zeros(3, 16, device=DEVICE), torch.zeros(16, dtype=torch.int32, device=DEVICE), 3, case)
    assert seen[0].flow == [{"target": 0, "sources": sources, "computes": computes, "narrowest": narrowest}]
