"""What cannot launch on the target is refused, and most kernels are cleared without compiling for it."""

import pytest
import torch
import triton
import triton.language as tl
from triton.runtime.errors import OutOfResources

from kettlecorn.private_triton import frontend, resources


@triton.jit
def product(x, out, steps, SIZE: tl.constexpr, PRECISION: tl.constexpr = "tf32"):
    tile = tl.arange(0, SIZE)[:, None] * SIZE + tl.arange(0, SIZE)[None, :]
    total = tl.zeros((SIZE, SIZE), tl.float32)
    for step in range(steps):
        total += tl.dot(tl.load(x + tile + step * 16), tl.load(x + tile + step * 32), input_precision=PRECISION)
    tl.store(out + tile, total)


@triton.jit
def described_product(x, out, steps, SIZE: tl.constexpr):
    source = tl.make_tensor_descriptor(x, [SIZE, SIZE], [SIZE, 1], [SIZE, SIZE])
    total = tl.zeros((SIZE, SIZE), tl.float32)
    for step in range(steps):
        total += tl.dot(source.load([step, 0]), source.load([0, step * 4]))
    tl.make_tensor_descriptor(out, [SIZE, SIZE], [SIZE, 1], [SIZE, SIZE]).store([0, 0], total)


@triton.jit
def transpose(x, out, steps, SIZE: tl.constexpr):
    row, column = tl.arange(0, SIZE)[:, None], tl.arange(0, SIZE)[None, :]
    tl.store(out + column * SIZE + row, tl.load(x + row * SIZE + column))


@triton.jit
def gather(x, out, steps, SIZE: tl.constexpr):
    at = tl.arange(0, SIZE)
    tl.store(out + at, tl.gather(tl.load(x + tl.arange(0, SIZE * SIZE)), at * steps, 0))


@triton.jit
def pipelined_copy(x, out, steps, SIZE: tl.constexpr):
    at = tl.arange(0, SIZE * SIZE)
    for step in tl.range(steps, num_stages=6):
        tl.store(out + at + step * 16, tl.load(x + at + step * 16))


@pytest.mark.parametrize(
    ("kernel", "size", "options"),
    [
        (product, 128, {}),
        (product, 128, {"PRECISION": "tf32x3"}),
        (described_product, 128, {}),
        (transpose, 256, {"num_warps": 32}),
        (gather, 256, {}),
        (pipelined_copy, 128, {}),
    ],
)
def test_each_use_of_shared_memory_is_bounded_and_refused_when_too_large(kernel, size, options):
    x = torch.zeros(size * size * 2)
    small = kernel.warmup(x, x, 2, 64, grid=(1,), **options)
    bound = resources.shared_memory_bound(small.asm["ttir"], small.metadata, kernel is described_product)
    assert 0 < small.metadata.shared <= bound
    with pytest.raises(OutOfResources, match="shared memory"):
        kernel[(1,)](x, x.clone(), 2, size, **options)


def test_a_small_kernel_is_not_compiled_for_the_target(monkeypatch):
    monkeypatch.delattr(frontend, "compile_until")
    out = torch.zeros(32, 32)
    product[(1,)](torch.ones(2048), out, 2, 32)
    assert (out == 64).all()


def test_a_cooperative_grid_must_be_resident_at_once():
    x = torch.zeros(16)
    transpose[(264,)](x, x.clone(), 0, 4, num_warps=32, launch_cooperative_grid=True)
    with pytest.raises(OutOfResources, match="cooperative"):
        transpose[(265,)](x, x.clone(), 0, 4, num_warps=32, launch_cooperative_grid=True)
