"""The executor as a kernel's author meets it."""

import os
import signal
import subprocess
import sys

import pytest
import torch
import triton
import triton.language as tl
from triton.compiler.errors import CompilationError
from triton.runtime.errors import OutOfResources

from kettlecorn import cpu


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK != 2)
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, mask=i < n) + tl.load(y + i, mask=i < n), mask=i < n)


def cover(meta):
    return (triton.cdiv(meta["n"], meta["BLOCK"]),)


@pytest.mark.parametrize("threads", [1, 4])
def test_a_launch_computes_on_cpu_tensors(threads):
    cpu.enable(threads=threads)
    x, y, out = torch.randn(3, 1_000_003)
    add[cover](x, y, out, len(x), BLOCK=1024)
    assert torch.equal(out, x + y)


def test_a_kernel_from_warmup_can_be_launched():
    x, y, out = torch.randn(3, 100)
    compiled = add.warmup(torch.float32, torch.float32, torch.float32, 100, BLOCK=64, grid=(1,))
    compiled[(2, 1, 1)](x, y, out, 100, 64)
    assert torch.equal(out, x + y)
    with pytest.raises(TypeError, match="takes 5 arguments"):
        compiled[(2, 1, 1)](x, y, out, 100)


def test_autotuning_runs_the_first_configuration_that_compiles_once():
    configs = [
        triton.Config({"BLOCK": 2}),
        triton.Config({"BLOCK": 16}, num_warps=64),
        triton.Config({"BLOCK": 32}),
        triton.Config({"BLOCK": 64}),
    ]
    tuned = triton.autotune(configs, key=["n"])(triton.heuristics({"n": lambda named: len(named["x"])})(add))
    for size in (100, 200):
        x, y = torch.randn(2, size)
        expected = x + y
        tuned[cover](x, y, x)
        assert torch.equal(x, expected)
        assert tuned.best_config is configs[2]


def test_tritons_own_errors_pass_through():
    x = torch.zeros(8)
    with pytest.raises(CompilationError, match="power of 2"):
        add[(1,)](x, x, x, 8, BLOCK=6)
    with pytest.raises(OutOfResources, match="threads"):
        add[(1,)](x, x, x, 8, BLOCK=8, num_warps=64)


def test_grids_follow_cudas_limits():
    x = torch.ones(8)
    add[(0,)](x, x, x, 8, BLOCK=8)
    assert x.tolist() == [1] * 8
    with pytest.raises(ValueError, match="axis 1 of its grid is 65536"):
        add[(1, 65536)](x, x, x, 8, BLOCK=8)


@pytest.mark.parametrize("target_check", [False, True])
def test_too_much_shared_memory_is_refused(target_check):
    @triton.jit
    def kernel(x, out, steps, SIZE: tl.constexpr):
        tile = tl.arange(0, SIZE)[:, None] * SIZE + tl.arange(0, SIZE)[None, :]
        total = tl.zeros((SIZE, SIZE), tl.float32)
        for step in range(steps):
            total += tl.dot(tl.load(x + tile + step * 16), tl.load(x + tile + step * 32))
        tl.store(out + tile, total)

    x, out = torch.ones(8192, dtype=torch.float16), torch.zeros(64, 64)
    cpu.enable(target_check=target_check)
    kernel[(1,)](x, out, 2, 64, num_stages=2)
    assert (out == 128).all()
    with pytest.raises(OutOfResources, match="shared memory"):
        kernel[(1,)](x, out, 2, 64, num_stages=16)


@pytest.mark.parametrize("setting", [{"threads": 0}, {"bounds": "view"}, {"patience": 0}])
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        cpu.enable(**setting)


def test_a_tensor_without_memory_is_refused():
    x = torch.zeros(8, device="meta")
    with pytest.raises(ValueError, match="argument 0 is on meta"):
        add[(1,)](x, x, x, 8, BLOCK=8)


def test_a_signal_stops_a_long_launch():
    @triton.jit
    def kernel(out, rounds):
        for i in range(rounds):
            tl.store(out, i)

    out = torch.zeros(1, dtype=torch.int64)
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        kernel.warmup(out, 2**62, grid=(1,))
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
        with pytest.raises(KeyboardInterrupt):
            kernel[(1,)](out, 2**62)
    finally:
        signal.signal(signal.SIGVTALRM, previous)
    assert out > 0


WARM_UP = """
import os, torch, triton
import kettlecorn.cpu
def state():
    jit = triton.runtime.JITFunction
    return os.listdir("/proc/self/task"), triton.runtime.driver._active, triton.compile, jit._do_compile
before = state()
kettlecorn.cpu.warm_up()
assert state() == before and not torch.cuda.is_initialized()
"""


def test_warming_up_leaves_no_thread_patch_or_file(tmp_path):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "TRITON_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", WARM_UP], env=environment, check=True)
    assert not list(tmp_path.iterdir())
