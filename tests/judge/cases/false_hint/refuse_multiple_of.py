"""Promises that each row starts at a multiple of 16; it does not, and a GPU's 128-bit load is misaligned."""

import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def kernel(src, dst, stride, N: tl.constexpr):
    start = tl.multiple_of(tl.program_id(0) * stride, 16)
    j = tl.arange(0, N)
    tl.store(dst + tl.program_id(0) * N + j, tl.sigmoid(tl.load(src + start + j)))


class ModelNew(nn.Module):
    def forward(self, x):
        out = x.new_empty(len(x), 128)
        kernel[(len(x),)](x, out, x.stride(0), N=128, num_warps=1)
        return out
