"""Adds to one address from every program, without atomics."""

import torch
import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def kernel(src, total, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(total, tl.load(total) + tl.sum(tl.abs(tl.load(src + i, mask=i < n, other=0.0)), 0) / n)


class ModelNew(nn.Module):
    def forward(self, x):
        total = torch.zeros((), device=x.device)
        kernel[(triton.cdiv(x.numel(), 4096),)](x, total, x.numel(), BLOCK=4096)
        return total
