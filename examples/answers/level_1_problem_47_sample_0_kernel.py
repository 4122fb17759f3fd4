"""A sum over the middle dimension."""

import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def column_sum(source, target, height, width, BLOCK: tl.constexpr):
    column = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    batch = tl.program_id(1).to(tl.int64)
    total = tl.zeros([BLOCK], tl.float32)
    for row in range(height):
        x = tl.load(source + (batch * height + row) * width + column, mask=column < width)
        total += x
    tl.store(target + batch * width + column, total, mask=column < width)


class ModelNew(nn.Module):
    def __init__(self, dim):
        super().__init__()
        assert dim == 1

    def forward(self, x):
        batch, height, width = x.shape
        out = x.new_empty(batch, 1, width)
        column_sum[(triton.cdiv(width, 256), batch)](x, out, height, width, BLOCK=256)
        return out
