"""Leaky ReLU."""

import torch
import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def leaky_relu(source, target, count, slope, BLOCK: tl.constexpr):
    index = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(source + index, mask=index < count)
    tl.store(target + index, tl.where(x > 0, x, slope * x), mask=index < count)


class ModelNew(nn.Module):
    def __init__(self, negative_slope=0.01):
        super().__init__()
        self.slope = negative_slope

    def forward(self, x):
        out = torch.empty_like(x)
        leaky_relu[(triton.cdiv(x.numel(), 1024),)](x, out, x.numel(), self.slope, BLOCK=1024)
        return out
