"""A cumulative sum along rows."""

import torch
import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def cumulative_sum(source, target, width, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64) * width
    carried = 0.0
    for start in range(0, width, BLOCK):
        column = start + tl.arange(0, BLOCK)
        x = tl.load(source + row + column, mask=column < width, other=0.0)
        tl.store(target + row + column, carried + tl.cumsum(x, 0), mask=column < width)
        carried += tl.sum(x, 0)


class ModelNew(nn.Module):
    def __init__(self, dim):
        super().__init__()
        assert dim == 1

    def forward(self, x):
        out = torch.empty_like(x)
        cumulative_sum[(len(x),)](x, out, x.shape[1], BLOCK=2048)
        return out
