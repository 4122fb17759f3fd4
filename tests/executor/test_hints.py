"""An untrue hint is a fault where a GPU would act on it, and only there."""

import pytest
import torch
import triton
import triton.language as tl

from executor.faults import fault_of


@triton.jit
def rows(source, target, stride, width, MASKED: tl.constexpr = False):
    start = tl.multiple_of(tl.program_id(0) * stride, 16)
    j = tl.arange(0, 128)
    value = tl.load(source + start + j, mask=j < width if MASKED else None)
    tl.store(target + tl.program_id(0) * 128 + j, value)


def copy_rows(stride, width=128, warps=1, **options):
    x, out = torch.randn(4, stride), torch.zeros(4, 128)
    rows[(4,)](x, out, stride, width, num_warps=warps, **options)
    assert torch.equal(out[:, :width], x[:, :width])


class TestMultipleOf:
    def test_a_misaligned_vector(self):
        fault = fault_of(lambda: copy_rows(250), "false_hint", "tl.load")
        assert fault.program == (1, 0, 0)
        assert f"a hint on line {fault.line - 2} " in str(fault)
        assert "load 4 elements at once from offset 250 of `source`, but that address is not aligned" in str(fault)

    def test_a_claim_that_is_too_large_but_gives_aligned_vectors(self):
        copy_rows(252)
        copy_rows(250, warps=2)

    def test_accesses_that_a_gpu_makes_one_element_at_a_time(self):
        copy_rows(250, warps=4)
        copy_rows(250, 127, MASKED=True)
        fault_of(lambda: copy_rows(250, 112, MASKED=True), "false_hint", "tl.load")

    def test_a_pointer_that_a_loop_carries(self):
        @triton.jit
        def kernel(out, step):
            pointers = out + tl.arange(0, 512)
            for _ in range(3):
                tl.store(pointers, 1.0)
                pointers += tl.multiple_of(step + 512, 8)

        kernel[(1,)](torch.zeros(2048), 4)
        fault_of(lambda: kernel[(1,)](torch.zeros(2048), 3), "false_hint", "tl.store")

    def test_a_length_that_settles_a_mask(self):
        @triton.jit
        def kernel(out, length):
            j = tl.arange(0, 512)
            tl.store(out + j, 1.0, mask=j < tl.multiple_of(tl.load(length), 16))

        kernel[(1,)](torch.zeros(512), torch.tensor(100))
        fault = fault_of(lambda: kernel[(1,)](torch.zeros(512), torch.tensor(101)), "false_hint", "tl.store")
        assert "the mask is not the same" in str(fault)


@triton.jit
def product(a, b, c, n, stride, kept, WRAP: tl.constexpr):
    i, columns = tl.arange(0, 32), tl.arange(0, 32)
    j = columns % n if WRAP else tl.where(columns < n, columns, 0)
    j = tl.max_contiguous(tl.multiple_of(j, 32), 32)
    result = tl.dot(tl.load(a + i[:, None] * 32 + i[None, :]), tl.load(b + i[:, None] * stride + j[None, :]))
    tl.store(c + i[:, None] * 32 + columns[None, :], result, mask=columns[None, :] < kept)


class TestMaxContiguous:
    @pytest.mark.parametrize(("n", "stride", "wrap"), [(16, 16, True), (21, 21, True), (21, 32, False)])
    def test_the_edge_of_a_matrix_product(self, n, stride, wrap):
        b, c = torch.randint(9, (32, stride)).float(), torch.zeros(32, 32)
        product[(1,)](torch.eye(32), b, c, n, stride, n, wrap)
        assert torch.equal(c[:, :n], b[:, :n])

    def test_the_same_edge_if_it_is_stored(self):
        a, b, c = torch.randn(3, 32, 32)
        fault = fault_of(lambda: product[(1,)](a, b, c, 21, 32, 22, False), "false_hint", "tl.load(b")
        assert "do not follow one another" in str(fault)

    def test_indices_that_are_loaded(self):
        @triton.jit
        def kernel(x, indices, out):
            j = tl.arange(0, 512)
            tl.store(out + j, tl.load(x + tl.max_contiguous(tl.multiple_of(tl.load(indices + j), 4), 4)))

        x, out, groups = torch.randn(512), torch.zeros(512), torch.arange(512).view(-1, 4)
        kernel[(1,)](x, groups.flip(0), out)
        fault_of(lambda: kernel[(1,)](x, groups[:, [0, 2, 1, 3]], out), "false_hint", "tl.load(x")


def test_max_constancy():
    @triton.jit
    def kernel(scales, out, group):
        j = tl.arange(0, 512)
        tl.store(out + j, tl.load(scales + tl.max_constancy(j // group, 8)))

    kernel[(1,)](torch.randn(512), torch.zeros(512), 8)
    fault = fault_of(lambda: kernel[(1,)](torch.randn(512), torch.zeros(512), 6), "false_hint", "max_constancy")
    assert "groups of 8" in str(fault)


class TestAssume:
    def test_a_false_condition(self):
        @triton.jit
        def kernel(out, n):
            tl.assume(n % 8 == 0)
            tl.store(out + tl.arange(0, 32), 1.0, mask=tl.arange(0, 32) < n)

        kernel[(1,)](torch.zeros(32), 24)
        fault_of(lambda: kernel[(1,)](torch.zeros(32), 25), "false_hint", "tl.assume")

    def test_positive_may_mean_not_negative_unless_the_value_is_tested(self):
        @triton.jit
        def kernel(out, stride, TEST: tl.constexpr):
            tl.assume(stride > 0)
            tl.store(out + 4 + stride, 1.0, mask=stride != 0 if TEST else None)

        kernel[(1,)](torch.zeros(8), 0, False)
        fault_of(lambda: kernel[(1,)](torch.zeros(8), -2, False), "false_hint", "tl.assume")
        fault_of(lambda: kernel[(1,)](torch.zeros(8), 0, True), "false_hint", "tl.assume")
