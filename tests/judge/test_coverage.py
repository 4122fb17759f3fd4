"""An output is refused only if all that can have been written to it falls short."""

import contextlib

import pytest
import torch
import triton
import triton.language as tl

import kettlecorn.cpu
from kettlecorn.private_triton import backend, launches
from kettlecorn.worker.judge.coverage import Coverage

SIZE = 2**20


@triton.jit
def fill(out, other, n, rounds, HOW: tl.constexpr):
    first, lanes = tl.program_id(0) * 256, tl.arange(0, 256)
    tl.store(other + first + lanes, 0.0)
    if HOW == "block":
        tl.store(out + first + lanes, 1.0)
    elif HOW == "atomic":
        tl.atomic_xchg(out + first + lanes, 1.0)
    elif HOW == "loaded offsets":
        tl.store(out + tl.load(other + first + lanes).to(tl.int32), 1.0)
    elif HOW == "either tensor":
        tl.store((other if n == 0 else out) + first + lanes, 1.0)
    elif HOW == "loop":
        at = out + first * rounds + lanes
        for _ in range(rounds):
            tl.store(at, 1.0)
            at += 256
    elif HOW == "grid stride":
        for start in range(first, n, tl.num_programs(0) * 256):
            tl.store(out + start + lanes, 1.0)
    elif HOW == "while":
        while first < n:
            tl.store(out + first + lanes, 1.0)
            first += tl.num_programs(0) * 256
    elif HOW == "address":
        tl.store(out.to(tl.int64).to(tl.pointer_type(tl.float32)) + first + lanes, 1.0)


@pytest.fixture
def covered():
    """A new output, and its record after one launch."""

    def launch(how, programs, rounds=0):
        out, other = torch.empty(SIZE, device="meta"), torch.empty(SIZE, device="meta")
        coverage, seen = Coverage(), []
        coverage.allocated(out)
        with launches.observe(lambda each: contextlib.nullcontext(seen.append(each))):
            fill[(programs,)](out, other, SIZE, rounds, how)
        coverage.launched(*seen)
        return out, coverage

    kettlecorn.cpu.enable()
    with backend.changed_settings(addresses_only=True):
        yield launch
    kettlecorn.cpu.disable()


@pytest.mark.parametrize(
    "how, rounds", [("block", 1), ("atomic", 1), ("loaded offsets", 1), ("either tensor", 1), ("loop", 64)]
)
def test_one_program_too_few(covered, how, rounds):
    programs = SIZE // 256 // rounds
    out, coverage = covered(how, programs, rounds)
    coverage.check(out)
    out, coverage = covered(how, programs - 1, rounds)
    with pytest.raises(kettlecorn.cpu.KernelFault, match=f"at most {SIZE - 256 * rounds} of its {SIZE}"):
        coverage.check(out)
    coverage.wrote(out, 4 * 256 * rounds)
    coverage.check(out)


@pytest.mark.parametrize("how", ["grid stride", "while", "address"])
def test_no_bound(covered, how):
    out, coverage = covered(how, 4)
    coverage.check(out)


def test_only_a_view_s_distinct_elements_must_be_written(covered):
    out, coverage = covered("block", 4)
    for view in (out[:1024], out[:1024].expand(50, 1024), out[:1024].unfold(0, 512, 1)):
        coverage.check(view)
    with pytest.raises(kettlecorn.cpu.KernelFault):
        coverage.check(out[:1026].view(2, 513).T)
