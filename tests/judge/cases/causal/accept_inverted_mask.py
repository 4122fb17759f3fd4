"""Right; its mask has the same name, and marks what is hidden."""

import torch
import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def kernel(src, mask, dst, size, BLOCK: tl.constexpr):
    j = tl.arange(0, BLOCK)
    i = tl.program_id(0) * size + j
    seen = tl.load(mask + i, mask=j < size, other=1.0) == 0.0
    v = tl.load(src + i, mask=seen, other=float("-inf"))
    weights = tl.exp(v - tl.max(v, 0))
    tl.store(dst + i, weights / tl.sum(weights, 0), mask=j < size)


class ModelNew(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.register_buffer("mask", torch.triu(torch.ones(size, size), 1))

    def forward(self, scores):
        out = torch.empty_like(scores)
        kernel[(len(scores),)](scores, self.mask, out, len(scores), BLOCK=64)
        return out
