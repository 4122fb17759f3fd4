"""The texts of small multi-rank tasks and candidates."""

import textwrap

HEAD = "import os, socket, time, torch, triton\nimport torch.distributed as dist\nimport triton.language as tl\n"
KERNEL = """
@triton.jit
def kernel(x, y, count, square: tl.constexpr):
    places = tl.arange(0, 256)
    values = tl.load(x + places, places < count)
    tl.store(y + places, values * values if square else values, places < count)

def launch(x, square=True):
    y = torch.empty_like(x)
    kernel[(1,)](x, y, x.numel(), square)
    return y
"""


def code(body, inputs=None):
    """Line 5 is the first of the body."""
    text = HEAD + "def solution(x):\n" + textwrap.indent(textwrap.dedent(body).strip("\n"), "    ") + "\n" + KERNEL
    return text + (f"\ndef get_inputs(rank, world_size):\n    return [{inputs}]\n" if inputs else "")


SUM = "y = x * x\ndist.all_reduce(y)\nreturn y"
SQUARES = code(SUM, "torch.randn(200)")
UNAWAITED = """
from torch.distributed import _functional_collectives as f
return {}, f.all_reduce({}, 'sum', dist.group.WORLD)
"""
UNAWAITED_TASK = code(UNAWAITED.format("x * x", "x * x"), "torch.randn(200)")
GATHER = "y = x.new_empty(2, 200)\ndist.all_gather_into_tensor(y, {})\nreturn y"
FROM_ROOT = "y = {} if dist.get_rank() == 0 else torch.empty_like(x)\ndist.broadcast(y, 0)\nreturn y"
NESTED = "y = torch.fft.rfft(x)\ndist.all_reduce(y)\nreturn {{'spectrum': [{}, None], 'rank': dist.get_rank()}}"
RING = """
y = torch.empty_like(x)
other = 1 - dist.get_rank()
for work in dist.batch_isend_irecv([dist.P2POp(dist.irecv, y, other), dist.P2POp(dist.isend, {}, other)]):
    work.wait()
return y
"""
