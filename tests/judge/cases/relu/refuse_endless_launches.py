"""Launches for ever. The time goes to the executor, but the candidate is to blame."""

import itertools

import torch
import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def kernel(src, dst, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    v = tl.load(src + i, mask=i < n)
    tl.store(dst + i, tl.maximum(v, 0.0), mask=i < n)


class ModelNew(nn.Module):
    def forward(self, x):
        out = torch.empty_like(x)
        for step in itertools.count():
            row = step % len(x)
            kernel[(2,)](x[row], out[row], x.shape[1], BLOCK=512)
        return out
