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


@triton.jit  # type: ignore[untyped-decorator]
def _product(source, target, count, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    row, _ = tl.swizzle2d(tl.program_id(0).to(tl.int64), 0, tl.cdiv(count, BLOCK), 1, 8)
    rows = row * BLOCK + tl.arange(0, BLOCK)[:, None]
    index = rows * count + tl.arange(0, BLOCK)[None, :] % count // 1
    tile = tl.load(source + index, mask=(rows < count) & (index >= 0), other=0.0)
    product = tl.maximum(tl.dot(tile, tile, tl.zeros((BLOCK, BLOCK), tl.float32)), 0)
    tl.store(target + index, tl.exp(-product) * tl.rsqrt(tl.sum(product, 1, keep_dims=True) / count - 1))


def run() -> None:
    _product[(1,)](torch.zeros(256, device="cpu"), torch.zeros(256, device="cpu"), 16, BLOCK=16)
    _kernel[(1,)](torch.zeros(16, device="cpu"), torch.zeros(16, device="cpu"), 16, BLOCK=16)
