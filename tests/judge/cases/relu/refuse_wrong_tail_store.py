"""Of its two stores, only the one for the last block is wrong, and the feedback must name that one."""

import torch
import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def kernel(src, dst, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    v = tl.maximum(tl.load(src + i, mask=i < n), 0.0)
    if tl.program_id(0) < n // BLOCK:
        tl.store(dst + i, v)
    else:
        tl.store(dst + i, v * v, mask=i < n)


class ModelNew(nn.Module):
    def forward(self, x):
        out = torch.empty_like(x)
        kernel[(triton.cdiv(x.numel(), 512),)](x, out, x.numel(), BLOCK=512)
        return out
