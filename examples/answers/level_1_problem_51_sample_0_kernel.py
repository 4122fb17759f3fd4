"""The place of the first maximum along the middle dimension."""

import torch
import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def argmax(source, target, height, width, BLOCK: tl.constexpr):
    column = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    batch = tl.program_id(1).to(tl.int64)
    best = tl.full([BLOCK], float("-inf"), tl.float32)
    place = tl.zeros([BLOCK], tl.int32)
    for row in range(height):
        x = tl.load(source + (batch * height + row) * width + column, mask=column < width)
        place = tl.where(x > best, row, place)
        best = tl.maximum(x, best)
    tl.store(target + batch * width + column, place, mask=column < width)


class ModelNew(nn.Module):
    def __init__(self, dim):
        super().__init__()
        assert dim == 1

    def forward(self, x):
        batch, height, width = x.shape
        out = x.new_empty(batch, width, dtype=torch.int64)
        argmax[(triton.cdiv(width, 256), batch)](x, out, height, width, BLOCK=256)
        return out
