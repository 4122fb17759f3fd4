"""Softmax over long rows, in two passes."""

import torch
import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def softmax(source, target, width, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64) * width
    peak = float("-inf")
    total = 0.0
    for start in range(0, width, BLOCK):
        column = start + tl.arange(0, BLOCK)
        x = tl.load(source + row + column, mask=column < width, other=float("-inf"))
        higher = tl.maximum(peak, tl.max(x, 0))
        total = total * tl.exp(peak - higher) + tl.sum(tl.exp(x - higher), 0)
        peak = higher
    for start in range(0, width, BLOCK):
        column = start + tl.arange(0, BLOCK)
        x = tl.load(source + row + column, mask=column < width)
        tl.store(target + row + column, tl.exp(x - peak) / total, mask=column < width)


class ModelNew(nn.Module):
    def forward(self, x):
        out = torch.empty_like(x)
        softmax[(len(x),)](x, out, x.shape[1], BLOCK=8192, num_warps=16)
        return out
