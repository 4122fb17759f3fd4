"""ReLU."""

import torch
import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def relu(source, target, count, BLOCK: tl.constexpr):
    index = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(source + index, mask=index < count)
    tl.store(target + index, tl.maximum(x, 0.0), mask=index < count)


class ModelNew(nn.Module):
    def forward(self, x):
        out = torch.empty_like(x)
        relu[(triton.cdiv(x.numel(), 1024),)](x, out, x.numel(), BLOCK=1024)
        return out
