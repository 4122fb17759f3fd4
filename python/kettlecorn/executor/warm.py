"""A kernel that takes Triton's front end and the executor through their one-off work."""

import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit  # type: ignore[untyped-decorator]
def _kernel(source, target, count, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    index = tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, count, BLOCK):
        total += libdevice.tanh(tl.load(source + start + index, mask=start + index < count, other=0.0))
    tl.store(target + index, tl.where(index < count, tl.sigmoid(total), tl.sum(total, 0) + tl.max(total, 0)))


def run() -> None:
    _kernel[(1,)](torch.zeros(16, device="cpu"), torch.zeros(16, device="cpu"), 16, BLOCK=16)
