"""Right."""

import torch
import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def kernel(src, dst, cols, BLOCK: tl.constexpr):
    j = tl.arange(0, BLOCK)
    row = tl.program_id(0) * cols
    tl.store(dst + row + j, tl.cumsum(tl.load(src + row + j, mask=j < cols, other=0.0), 0), mask=j < cols)


class ModelNew(nn.Module):
    def forward(self, x):
        out = torch.empty_like(x)
        kernel[(len(x),)](x, out, x.shape[1], BLOCK=8192)
        return out
