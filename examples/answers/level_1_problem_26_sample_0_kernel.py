"""GELU."""

import torch
import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def gelu(source, target, count, BLOCK: tl.constexpr):
    index = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(source + index, mask=index < count)
    tl.store(target + index, 0.5 * x * (1 + tl.erf(x * 0.7071067811865476)), mask=index < count)


class ModelNew(nn.Module):
    def forward(self, x):
        out = torch.empty_like(x)
        gelu[(triton.cdiv(x.numel(), 1024),)](x, out, x.numel(), BLOCK=1024)
        return out
