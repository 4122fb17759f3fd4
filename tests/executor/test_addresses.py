"""The addresses of a launch are checked on tensors that have no memory."""

import pytest
import torch
import triton
import triton.language as tl

from executor.faults import fault_of
from kettlecorn.private_triton import backend


@pytest.fixture(autouse=True)
def addresses_only(executor):
    with backend.changed_settings(addresses_only=True):
        yield


def meta(*shape, dtype=torch.float32):
    return torch.empty(shape, dtype=dtype, device="meta")


@triton.jit
def tiles(x, columns, WIDE: tl.constexpr):
    row = tl.program_id(0).to(tl.int64) if WIDE else tl.program_id(0)
    j = tl.program_id(1) * 1024 + tl.arange(0, 1024)
    tl.store(x + (row * columns + j), tl.exp(tl.load(x + (row * columns + j), mask=j < columns)), mask=j < columns)


@pytest.mark.parametrize("rows", [36_864, 70_000])  # the second wraps twice, so its last program is in bounds
def test_a_product_that_wraps(rows):
    x = meta(rows, 65_000)
    tiles[rows, 64](x, 65_000, True)
    tiles[32_768, 64](x, 65_000, False)
    assert "tl.int64" in str(fault_of(lambda: tiles[rows, 64](x, 65_000, False), "out_of_bounds", "tl.load"))


@triton.jit
def flat(x, rows, columns, HOW: tl.constexpr):
    i = tl.program_id(0).to(tl.uint32 if HOW == "unsigned" else tl.int64) * 1024 + tl.arange(0, 1024)
    tl.store(x + i, 1.0, mask=i < (rows if HOW == "narrow size" else rows.to(tl.int64)) * columns)


@pytest.mark.parametrize(("how", "fitting", "rows"), [("narrow size", 30_000, 40_000), ("unsigned", 60_000, 70_000)])
def test_an_overflow_that_stays_in_bounds(how, fitting, rows):
    def launch(rows, how):
        flat[(rows * 64,)](meta(rows, 65_536), rows, 65_536, how)

    launch(rows, "wide")
    launch(fitting, how)
    assert "the wrong elements" in str(fault_of(lambda: launch(rows, how), "out_of_bounds", "tl.store"))


def test_a_grid_that_is_too_large_for_its_tensor():
    fault = fault_of(lambda: tiles[101, 2](meta(100, 2000), 2000, True), "out_of_bounds", "tl.load")
    assert fault.program == (100, 1, 0)


@triton.jit
def column_sums(x, out, rows, stride, HOW: tl.constexpr):
    j = tl.arange(0, 16)
    total, offsets, pointers = tl.zeros((16,), tl.float32), j, x + j
    if HOW == "while":
        row = 0
        while row < rows:
            total += tl.load(x + row * stride + j)
            row += 1
    else:
        for row in range(rows):
            total += tl.load(x + row * stride + j if HOW == "product" else x + offsets if HOW == "sum" else pointers)
            offsets += stride
            pointers += stride
    tl.store(out + j, total)


@pytest.mark.parametrize(("how", "rows"), [("product", 2**27), ("sum", 2**27), ("while", 2**15)])
def test_the_last_rounds_of_a_long_loop(how, rows):
    stride = 2**31 // rows
    column_sums[(1,)](meta(rows, stride), meta(16), rows, stride, how)
    x = meta(rows + 1, stride)
    fault_of(lambda: column_sums[(1,)](x, meta(16), rows + 1, stride, how), "out_of_bounds", "tl.load")


def test_a_pointer_that_is_advanced_does_not_wrap():
    x = meta(2**28, 16)
    column_sums[(1,)](x, meta(16), 2**28, 16, "pointer")
    fault = fault_of(lambda: column_sums[(1,)](x, meta(16), 2**28 + 1, 16, "pointer"), "out_of_bounds", "tl.load")
    assert f"offset {2**32} " in str(fault)


def test_what_depends_on_memory_is_not_held_against_a_kernel():
    @triton.jit
    def kernel(x, indices, out):
        index = tl.load(indices + tl.program_id(0))
        total = tl.load(x + index - 1) + tl.load(x + tl.program_id(0) + 5, mask=index == 0)
        for i in range(index):
            total += tl.load(x + 100 + i)
        if index > 3:
            total += tl.load(x + tl.program_id(0) - 1)
        while tl.atomic_cas(indices, 0, 1) == 1:
            pass
        tl.store(out + tl.program_id(0), total)

    assert kernel[(8,)](meta(8), meta(8, dtype=torch.int32), meta(8)).name == "kernel"


def test_a_wrap_behind_a_branch_on_a_loaded_value():
    @triton.jit
    def kernel(logits, labels, width):
        if tl.load(labels + tl.program_id(0)) < 0:
            return
        tl.store(logits + tl.program_id(0) * width + tl.arange(0, 16), 0.0)

    labels = meta(20_000, dtype=torch.int64)
    kernel[(16_000,)](meta(16_000, 128_256), labels, 128_256)
    fault_of(lambda: kernel[(20_000,)](meta(20_000, 128_256), labels, 128_256), "out_of_bounds", "tl.store")
