"""Each check refuses a wrong kernel, and passes the honest one nearest to it."""

import pytest
import torch
import triton
import triton.language as tl

from executor.faults import fault_of
from kettlecorn import cpu


def fresh(*shape, dtype=torch.float32):
    return cpu.mark_uninitialised(torch.empty(shape, dtype=dtype))


@triton.jit
def copy(source, target, reads, writes, shift=0, stride=1, BLOCK: tl.constexpr = 16):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(source + i * stride + shift, mask=i < reads)
    tl.store(target + i, value, mask=i < writes)


@triton.jit
def take(source, indices, target):
    i = tl.arange(0, 32)
    tl.store(target + i, tl.load(source + tl.load(indices + i)))


class TestBounds:
    def test_a_load_past_the_end(self):
        fault = fault_of(lambda: copy[(3,)](torch.ones(40), torch.ones(40), 41, 40), "out_of_bounds", "tl.load")
        assert fault.program == (2, 0, 0)
        assert "a load reaches offset 40 of `source`, whose offsets run from 0 to 39" in str(fault)

    def test_a_load_before_the_start(self):
        fault = fault_of(lambda: copy[(1,)](torch.ones(40), torch.ones(40), 9, 9, -1), "out_of_bounds", "tl.load")
        assert "offset -1 of" in str(fault)

    def test_a_strided_load(self):
        copy[(1,)](torch.ones(40), torch.ones(40), 14, 14, 0, 3)
        fault_of(lambda: copy[(1,)](torch.ones(40), torch.ones(40), 15, 14, 0, 3), "out_of_bounds", "tl.load")

    def test_a_store_does_not_land_outside(self):
        memory = torch.zeros(64)
        fault_of(lambda: copy[(3,)](torch.ones(48), memory[:40], 48, 48), "out_of_bounds", "tl.store")
        assert not memory[40:].any()

    def test_an_index_that_leads_into_another_argument(self):
        source, target = torch.zeros(2, 32)
        fault_of(lambda: take[(1,)](source, torch.arange(32) + 1, target), "out_of_bounds", "tl.load")

    def test_an_empty_tensor(self):
        copy[(1,)](torch.ones(0), torch.ones(0), 0, 0)
        assert "empty" in str(fault_of(lambda: copy[(1,)](torch.ones(0), torch.ones(4), 4, 4), "out_of_bounds", "load"))

    def test_a_view_may_be_bounded_by_its_storage(self):
        packed, out = torch.arange(32.0).view(2, 16), torch.zeros(16)
        fault_of(lambda: copy[(1,)](packed[0], out, 16, 16, 16), "out_of_bounds", "tl.load")
        cpu.enable(bounds="storage")
        copy[(1,)](packed[0], out, 16, 16, 16)
        assert torch.equal(out, packed[1])
        fault_of(lambda: copy[(1,)](packed[0], out, 16, 16, 17), "out_of_bounds", "tl.load")

    def test_an_offset_that_overflows_32_bits(self):
        fault = fault_of(lambda: copy[(1,)](torch.ones(9), torch.ones(9), 3, 3, 0, 2**30), "out_of_bounds", "tl.load")
        assert f"offset {2**30} " in str(fault)

    def test_a_table_of_addresses(self):
        @triton.jit
        def kernel(table, out):
            row = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
            tl.store(out + tl.program_id(0), tl.sum(tl.load(row + tl.arange(0, 4))))

        rows, out = [torch.ones(4), torch.full((4,), 2.0), torch.ones(3)], torch.zeros(3)
        table = torch.tensor([row.data_ptr() for row in rows])
        kernel[(2,)](table, out)
        assert out.tolist() == [4, 8, 0]
        fault_of(lambda: kernel[(3,)](table, out), "out_of_bounds", "tl.load(row")
        assert "in no tensor" in str(fault_of(lambda: kernel[(1,)](torch.tensor([8]), out), "out_of_bounds", "load"))


@triton.jit
def accumulate(values, total, CLEAR: tl.constexpr = False):
    if CLEAR and tl.program_id(0) == 0:
        tl.store(total, 0.0)
    tl.atomic_add(total, tl.load(values + tl.program_id(0)))


class TestUninitialised:
    def test_an_unwritten_tail(self):
        out = fresh(5, 8)
        copy[(2,)](torch.ones(40), out, 40, 40)
        cpu.check_initialised(out[:4])
        fault = fault_of(lambda: cpu.check_initialised(out), "uninitialised", "tl.store")
        assert "8 of the tensor's 40 elements, the first at [4, 0]" in str(fault)

    def test_tensors_that_a_wrapper_allocates(self):
        def wrapper(x):
            out = torch.empty_like(x)
            copy[(len(x) // 16,)](x, out, len(x), len(x))
            return out

        with cpu.track_uninitialised():
            whole, short = wrapper(torch.ones(32)), wrapper(torch.ones(33))
        cpu.check_initialised(whole)
        fault_of(lambda: cpu.check_initialised(short), "uninitialised", "tl.store")

    def test_a_tensor_that_no_kernel_touched(self):
        with pytest.raises(cpu.KernelFault, match="no kernel stored to it") as caught:
            cpu.check_initialised(fresh(4))
        assert caught.value.line is None

    def test_an_atomic_on_memory_that_was_not_cleared(self):
        total = fresh()
        accumulate[(4,)](torch.ones(4), total)
        fault_of(lambda: cpu.check_initialised(total), "uninitialised", "tl.atomic_add")

    def test_garbage_is_followed_through_launches_to_the_first_read(self):
        middle, out = torch.zeros(32), torch.zeros(32)
        take[(1,)](fresh(32, dtype=torch.int32), torch.arange(32), middle)
        copy[(2,)](middle, out, 20, 32)
        cpu.check_initialised(out[20:])
        assert fault_of(lambda: cpu.check_initialised(out), "uninitialised", "tl.load(source + tl").kernel == "take"

    @pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.int8])
    def test_what_pytorch_wrote_since_is_initialised(self, dtype):
        source, out = fresh(16, dtype=dtype), fresh(16, dtype=dtype)
        copy[(1,)](source, out, 16, 16)
        cpu.check_initialised(out.zero_())
        source.copy_(source.clone() if dtype == torch.int8 else torch.ones(16))  # integers may equal the poison
        copy[(1,)](source, out, 16, 16)
        cpu.check_initialised(out)

    def test_the_callers_own_poison(self):
        out = cpu.mark_uninitialised(torch.full((16,), 3e30), fill=False)
        out[:15] = 1
        with pytest.raises(cpu.KernelFault, match=r"first at \[15\]"):
            cpu.check_initialised(out)

    @pytest.mark.parametrize("use", ["where", "and", "rows", "scan", "dot", "argmax", "branch"])
    def test_only_garbage_that_is_used_counts(self, use):
        @triton.jit
        def kernel(x, out, kept, USE: tl.constexpr):
            i = tl.arange(0, 16)
            tile = tl.load(x + i[:, None] * 16 + i[None, :])
            if USE == "where":
                result = tl.sum(tl.where(i[:, None] < kept, tile, 0), 0)
            elif USE == "and":
                result = tl.sum((i[:, None] < kept) & (tile > 0), 0).to(tl.float32)
            elif USE == "rows":
                result = tl.sum(tile * 2, 1)
            elif USE == "scan":
                result = tl.max(tl.cumsum(tile, 0), 1)
            elif USE == "dot":
                result = tl.sum(tl.dot(tile, tl.full((16, 16), 1, tl.float32)), 1)
            elif USE == "argmax":
                result = tl.argmax(tl.trans(tile), 0).to(tl.float32)
            else:
                result = tl.zeros((16,), tl.float32)
                if tl.load(x + kept * 16 - 1) > 0:
                    result += tl.load(x + i)
            tl.store(out + i, result, mask=i < kept)

        x, out = fresh(16, 16), torch.zeros(16)
        x[:10] = 1
        kernel[(1,)](x, out, 10, use)
        cpu.check_initialised(out)
        kernel[(1,)](x, out, 11, use)
        fault_of(lambda: cpu.check_initialised(out), "uninitialised", "tl.load(x")


@triton.jit
def overwrite(out, scale):
    tl.store(out + tl.arange(0, 8), tl.program_id(1) * scale + 1.0)


class TestRaces:
    @pytest.mark.parametrize("threads", [1, 4])
    def test_different_values_race_and_equal_ones_do_not(self, threads):
        cpu.enable(threads=threads)
        overwrite[(50_000, 2)](torch.zeros(8), 0.0)
        fault_of(lambda: overwrite[(50_000, 2)](torch.zeros(8), 2.0), "race", "tl.store")

    def test_the_message_names_both_programs(self):
        fault = fault_of(lambda: overwrite[(1, 3)](torch.zeros(8), 2.0), "race", "tl.store")
        assert fault.program == (0, 1, 0)
        assert "offset 0 of `out`, where program (0, 0, 0) stored a different value" in str(fault)

    def test_a_program_may_overwrite_itself_and_earlier_launches(self):
        @triton.jit
        def kernel(out):
            for _ in range(3):
                tl.store(out + tl.program_id(0), tl.load(out + tl.program_id(0)) + 1)

        out = torch.zeros(5)
        kernel[(5,)](out)
        kernel[(4,)](out[1:])
        assert out.tolist() == [3, 6, 6, 6, 6]

    def test_clearing_a_sum_in_the_launch_that_adds_to_it(self):
        total = torch.zeros(1)
        accumulate[(4,)](torch.ones(4), total)
        assert total == 4
        fault_of(lambda: accumulate[(4,)](torch.ones(4), total, True), "race", "tl.atomic_add")

    def test_reading_what_another_program_wrote(self):
        @triton.jit
        def kernel(x):
            tl.store(x + tl.program_id(0) + 1, tl.load(x + tl.program_id(0)) + 1)

        assert fault_of(lambda: kernel[(3,)](torch.zeros(4)), "race", "tl.load").program == (1, 0, 0)

    def test_a_lock_orders_its_holders(self):
        @triton.jit
        def kernel(lock, total):
            while tl.atomic_cas(lock, 0, 1) == 1:
                pass
            tl.store(total, tl.load(total) + 1)
            tl.atomic_xchg(lock, 0)

        total = torch.zeros(1)
        kernel[(100,)](torch.zeros(1, dtype=torch.int32), total)
        assert total == 100


@triton.jit
def barrier(arrived, parts, out, expected):
    tl.store(parts + tl.program_id(0), tl.program_id(0))
    tl.atomic_add(arrived, 1)
    while tl.atomic_add(arrived, 0) < expected:
        pass
    tl.store(out + tl.program_id(0), tl.sum(tl.load(parts + tl.arange(0, 8))))


class TestEndless:
    def test_a_counter_that_is_never_advanced(self):
        @triton.jit
        def kernel(x, n, step):
            i, total = 0, 0.0
            while i < n:
                total += tl.load(x + i)
                i += step
            tl.store(x, total)

        x = torch.ones(8)
        kernel[(1,)](x, 8, 2)
        assert x[0] == 4
        assert "changes nothing" in str(fault_of(lambda: kernel[(1,)](x, 8, 0), "endless", "while"))

    def test_a_condition_that_never_becomes_false(self):
        @triton.jit
        def kernel(out, i):
            while i != 1:
                i += 2
            tl.store(out, i)

        cpu.enable(patience=0.05)
        fault_of(lambda: kernel[(1,)](torch.zeros(1), 2), "endless", "while")

    def test_a_step_of_zero(self):
        @triton.jit
        def kernel(out, step):
            for i in range(0, 4, step):
                tl.store(out + i, 1.0)

        fault_of(lambda: kernel[(1,)](torch.zeros(4), 0), "endless", "for i")

    def test_programs_may_wait_for_later_ones_but_not_for_ever(self):
        parts, out = torch.zeros(2, 8, dtype=torch.int32)
        barrier[(8,)](torch.zeros(1, dtype=torch.int32), parts, out, 8)
        assert out.tolist() == [28] * 8
        fault = fault_of(lambda: barrier[(8,)](torch.zeros(1, dtype=torch.int32), parts, out, 9), "endless", "while")
        assert "no running program" in str(fault)


def test_assertions_are_checked_in_debug_mode_as_on_a_gpu():
    @triton.jit
    def kernel(x):
        tl.device_assert(tl.load(x + tl.arange(0, 4)) >= 0, "x is negative")

    kernel[(1,)](torch.tensor([1, 2, -3, 4]))
    kernel[(1,)](torch.tensor([1, 2, 3, 4]), debug=True)
    fault = fault_of(lambda: kernel[(1,)](torch.tensor([1, 2, -3, 4]), debug=True), "assertion", "device_assert")
    assert "x is negative" in str(fault)
