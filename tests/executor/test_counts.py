"""What a launch loads, stores and multiplies is counted on tensors that have no memory."""

import pytest
import torch
import triton
import triton.language as tl

pytestmark = pytest.mark.usefixtures("executor")


def count(kernel, grid, *arguments, **constants):
    return kernel.warmup(*arguments, grid=grid, **constants).loaded.count(grid, arguments)


def meta(*shape, dtype=torch.float32):
    return torch.empty(shape, dtype=dtype, device="meta")


@triton.jit
def product(a, b, out, rows, depth, PRECISION: tl.constexpr):
    row = tl.program_id(0) * 16 + tl.arange(0, 16)[:, None]
    col = tl.arange(0, 32)[None, :]
    acc = tl.zeros((16, 32), tl.float32)
    for start in range(0, depth, 16):
        inner = start + tl.arange(0, 16)
        left = tl.load(a + row * depth + inner[None, :], mask=row < rows, other=0.0)
        acc = tl.dot(left, tl.load(b + inner[:, None] * 32 + col), acc, input_precision=PRECISION)
    tl.store(out + row * 32 + col, acc, mask=row < rows)


@pytest.mark.parametrize(
    ("dtype", "precision", "on_tensor_cores"),
    [(torch.float32, "ieee", False), (torch.float32, "tf32", True), (torch.bfloat16, "ieee", True)],
)
def test_masked_lanes_move_nothing_and_padding_is_multiplied(dtype, precision, on_tensor_cores):
    tensors = meta(40, 64, dtype=dtype), meta(64, 32, dtype=dtype), meta(40, 32)
    work = count(product, (3, 1, 1), *tensors, 40, 64, PRECISION=precision)
    operations = 2 * 48 * 32 * 64
    assert (work.loaded, work.stored) == ((40 * 64 + 3 * 64 * 32) * dtype.itemsize, 40 * 32 * 4)
    assert (work.on_tensor_cores, work.off_tensor_cores) == ((operations, 0) if on_tensor_cores else (0, operations))


@triton.jit
def triangle(table, slots, out):
    lanes = tl.arange(0, 8)
    total = tl.zeros((8,), tl.float32)
    for step in range(tl.program_id(0)):
        total += tl.load(table + tl.load(slots + step) * 8 + lanes)
    tl.store(out + (tl.program_id(1) * tl.num_programs(0) + tl.program_id(0)) * 8 + lanes, total)


def test_a_large_grid_is_estimated_and_a_lookup_counts():
    work = count(triangle, (64, 4096, 1), meta(9, 8), meta(64, dtype=torch.int32), meta(4096, 64, 8))
    assert work.stored == 4096 * 64 * 32
    assert work.loaded == pytest.approx(4096 * sum(range(64)) * (4 + 32), rel=0.02)
