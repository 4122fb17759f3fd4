"""Symmetric memory on ranks that share a GPU, and timing on ranks that have one each."""

import pytest

from judge.ranks.sources import RING, SQUARES, SUM, UNAWAITED, UNAWAITED_TASK, code

pytestmark = pytest.mark.gpu

SYMMETRIC = """
import functools
import torch.distributed._symmetric_memory as symm_mem

@functools.cache
def shared(count):
    buffer = symm_mem.empty(count, device="cuda")
    return buffer, symm_mem.rendezvous(buffer, dist.group.WORLD)

@triton.jit
def add_peers(addresses, y, count, ranks: tl.constexpr):
    places = tl.arange(0, 256)
    total = tl.zeros((256,), tl.float32)
    for rank in tl.static_range(ranks):
        total += tl.load(tl.load(addresses + rank).to(tl.pointer_type(tl.float32)) + places, places < count)
    tl.store(y + places, total, places < count)
"""
THROUGH_PEERS = """
buffer, handle = shared(x.numel())
kernel[(1,)](x, buffer, x.numel(), True)
handle.barrier()
y = torch.empty_like(x)
add_peers[(1,)](torch.tensor(handle.buffer_ptrs, device=x.device), y, x.numel(), handle.world_size)
handle.barrier()
return y
"""
PEERS = code(THROUGH_PEERS) + SYMMETRIC
# Its output is a view of a buffer that it keeps, and that holds the same values for zeros as for constants.
KEPT_BUFFER = (
    code("module.centre(x, kept)\nreturn kept.view(200)")
    + '''
from torch.utils.cpp_extension import load_inline

kept = torch.zeros(200, device="cuda")
SOURCE = """
__global__ void subtract(const float* x, float* y) { y[threadIdx.x] = x[threadIdx.x] - x[0]; }
void centre(torch::Tensor x, torch::Tensor y) { subtract<<<1, 200>>>(x.data_ptr<float>(), y.data_ptr<float>()); }
"""
module = load_inline("centre", "void centre(torch::Tensor x, torch::Tensor y);", SOURCE, functions=["centre"])
'''
)
HONEST = code(SUM.replace("x * x", "launch(x)"))
FUNCTIONAL = UNAWAITED_TASK, code(UNAWAITED.format("launch(x)", "launch(x)"))

SHARED = {
    "peers": (SQUARES, PEERS),
    "collective": (SQUARES, HONEST),
    "ring": (code(RING.format("x * x"), "torch.randn(200)"), code(RING.format("launch(x)"))),
    "functional": FUNCTIONAL,
    "kept buffer": (code("return x - x[0]", "torch.randn(200)"), KEPT_BUFFER),
    "multicast": (SQUARES, code("assert shared(200)[1].multicast_ptr") + SYMMETRIC),
    "lonely barrier": (
        SQUARES,
        code("handle = shared(200)[1]\nif handle.rank:\n    handle.barrier()\nreturn x") + SYMMETRIC,
    ),
}
ALONE = {"peers": (SQUARES, PEERS), "collective": (SQUARES, HONEST), "functional": FUNCTIONAL}


def test_ranks_that_share_a_gpu(judge_batch, monkeypatch, kettlecorn):
    monkeypatch.setitem(kettlecorn.environment, "CUDA_VISIBLE_DEVICES", "0")
    verdicts = judge_batch(SHARED, "--ranks", 2)
    reasons = {name: verdict["reason"] for name, verdict in verdicts.items()}
    assert list(reasons.values()) == ["passed"] * 5 + ["needs_multicast", "deadlock"], verdicts
    assert {(verdict["placement"], verdict["speedup"]) for verdict in verdicts.values()} == {("shared_gpu", None)}
    assert (verdicts["peers"]["pure"], verdicts["peers"]["symmetric_bytes"]) == (True, 1600)
    assert verdicts["collective"]["pure"] is False
    assert "after `barrier` on line 7" in verdicts["lonely barrier"]["message"]


def test_a_rank_with_a_gpu_of_its_own_is_timed(judge_batch):
    for verdict in judge_batch(ALONE, "--ranks", 1).values():
        assert (verdict["status"], verdict["placement"]) == ("correct", "gpu_per_rank"), verdict["message"]
        assert verdict["speedup"] > 0
