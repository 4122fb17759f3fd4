"""Races in memory that a launch both reads and writes: between programs, between warps, and between launches."""

import pytest
import torch
import triton
import triton.language as tl

from executor.faults import fault_of
from kettlecorn import cpu


@triton.jit
def neighbour(source, target, used, ATOMIC: tl.constexpr = False):
    i = tl.program_id(0) * 8 + tl.arange(0, 8)
    own, following = tl.load(source + i), tl.load(source + i + 8)
    if ATOMIC:
        tl.atomic_add(target + i, following)
    else:
        tl.store(target + i, tl.where(used > 0, following, 0) - own)


class TestPrograms:
    @pytest.mark.parametrize("threads", [1, 4])
    def test_a_read_of_what_a_later_program_overwrites(self, threads):
        cpu.enable(threads=threads)
        x = torch.randn(5001, 8)
        neighbour[(5000,)](x, torch.zeros_like(x), 2)
        fault_of(lambda: neighbour[(5000,)](x, x, 2), "race", "tl.load")

    def test_the_message_names_the_writer_through_any_view(self):
        x = torch.randn(4, 8)
        fault = fault_of(lambda: neighbour[(3,)](x, x.view(-1)[:24], 2), "race", "tl.load")
        assert fault.program == (0, 0, 0)
        assert "offset 8 of `source`, which program (1, 0, 0) writes" in str(fault)

    def test_an_atomic_overwrites_too(self):
        x = torch.randn(4, 8)
        fault_of(lambda: neighbour[(3,)](x, x, 2, True), "race", "tl.load")

    def test_an_element_that_all_read_and_the_last_makes_zero(self):
        @triton.jit
        def kernel(x):
            tl.store(x + tl.program_id(0), tl.load(x + tl.program_id(0)) - tl.load(x + 3))

        fault_of(lambda: kernel[(4,)](torch.randn(4)), "race", "tl.load")

    def test_a_read_that_is_discarded(self):
        x = torch.randn(4, 8)
        want = torch.cat([-x[:3], x[3:]])
        neighbour[(3,)](x, x, 0)
        assert torch.equal(x, want)

    def test_a_store_that_changes_nothing(self):
        x = torch.tensor([1.0, 2, 4, 8]).repeat_interleave(8)
        neighbour[(3,)](x, x, 2)
        assert x[::8].tolist() == [1, 2, 4, 8]

    def test_the_last_program_to_arrive_may_overwrite_what_all_have_read(self):
        @triton.jit
        def kernel(step, arrived, out):
            tl.store(out + tl.program_id(0), tl.load(step))
            if tl.atomic_add(arrived, 1) == tl.num_programs(0) - 1:
                tl.store(step, 8)

        step, out = torch.tensor(7), torch.zeros(5, dtype=torch.int64)
        kernel[(5,)](step, torch.tensor(0), out)
        assert (step, out.tolist()) == (8, [7] * 5)


@triton.jit
def reload(x, scratch, out, HOW: tl.constexpr, BETWEEN: tl.constexpr = ""):
    j = tl.arange(0, 1024)
    value = tl.load(x + j)
    tl.store(scratch + j, value)
    if BETWEEN == "barrier":
        tl.debug_barrier()
    elif BETWEEN == "sum":
        value = tl.sum(value)
    if HOW == "same":
        k = j
    elif HOW == "pairs":
        k = j ^ 1
    elif HOW == "shifted":
        k = (j + 1) % 1024
    elif HOW == "first":
        k = 0
    else:
        k = 1023 - j
    tl.store(out + j, value + tl.load(scratch + k))


@triton.jit
def rotate(x, kept, BARRIER: tl.constexpr = False):
    j = tl.arange(0, 256)
    own, other = tl.load(x + j), tl.load(x + (j + 128) % 256)
    if BARRIER:
        tl.debug_barrier()
    tl.store(x + j, own + tl.where(j < kept, other, 1))


class TestWarps:
    @pytest.mark.parametrize("how", ["mirrored", "shifted", "first"])
    def test_an_exchange_needs_a_barrier(self, how):
        fault = fault_of(lambda: reload[(1,)](*torch.randn(3, 1024), how), "race", "tl.load(scratch")
        assert "another warp of the program stores on line" in str(fault)
        reload[(1,)](*torch.randn(3, 1024), how, "barrier")

    @pytest.mark.parametrize(
        ("how", "between", "warps"), [("same", "", 8), ("pairs", "", 8), ("mirrored", "", 1), ("mirrored", "sum", 8)]
    )
    def test_reloads_that_need_none(self, how, between, warps):
        x, scratch, out = torch.randn(3, 1024)
        reload[(1,)](x, scratch, out, how, between, num_warps=warps)
        back = {"same": x, "pairs": x.view(-1, 2).flip(1).flatten(), "mirrored": x.flip(0)}[how]
        torch.testing.assert_close(out, back + (x.sum() if between else x), atol=1e-3, rtol=0)

    def test_a_store_over_what_another_warp_reads(self):
        assert "overwrites on line" in str(fault_of(lambda: rotate[(1,)](torch.randn(256), 256), "race", "tl.load"))
        rotate[(1,)](torch.randn(256), 256, True)
        rotate[(1,)](torch.randn(256), 0)

    def test_a_tile_that_is_transposed_in_place_passes_through_shared_memory(self):
        @triton.jit
        def kernel(x, BY_ADDRESS: tl.constexpr):
            i, j = tl.arange(0, 64)[:, None], tl.arange(0, 64)[None, :]
            tile = tl.load(x + i * 64 + j)
            if BY_ADDRESS:
                tl.store(x + j * 64 + i, tile)
            else:
                tl.store(x + i * 64 + j, tl.trans(tile))

        x = torch.randn(64, 64)
        want = x.T.clone()
        kernel[(1,)](x, True)
        assert torch.equal(x, want)
        kernel[(1,)](x, False)
        assert torch.equal(x, want.T)


@triton.jit
def double(source, target, RELEASES: tl.constexpr = False, WAITS: tl.constexpr = False):
    if WAITS:
        tl.extra.cuda.gdc_wait()
    value = tl.load(source + tl.arange(0, 8))
    if RELEASES:
        tl.extra.cuda.gdc_launch_dependents()
    tl.store(target + tl.arange(0, 8), 2 * value)


def test_a_dependent_launch_must_wait_before_it_reads_what_the_last_one_wrote():
    def chain(reads_result=True, **second):
        x, middle, out = torch.ones(8), torch.zeros(8), torch.zeros(8)
        double[(1,)](x, middle, RELEASES=True)
        double[(1,)](middle if reads_result else x, out, **second)
        return out[0]

    assert chain() == chain(WAITS=True, launch_pdl=True) == 4
    assert chain(reads_result=False, launch_pdl=True) == 2
    assert "gdc_wait" in str(fault_of(lambda: chain(launch_pdl=True), "race", "tl.load"))
