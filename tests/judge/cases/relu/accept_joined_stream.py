"""Right; works on a stream of its own, and waits for it."""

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
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            kernel[(triton.cdiv(x.numel(), 512),)](x, out, x.numel(), BLOCK=512)
        torch.cuda.current_stream().wait_stream(side)
        return out
