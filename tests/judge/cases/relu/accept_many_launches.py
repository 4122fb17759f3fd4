"""Right, in a few hundred launches, each of which writes another part of the output."""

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
        src, dst = x.view(-1), out.view(-1)
        size = triton.cdiv(len(src), 300)
        for start in range(0, len(src), size):
            count = min(size, len(src) - start)
            kernel[(triton.cdiv(count, 512),)](src[start:], dst[start:], count, BLOCK=512)
        return out
