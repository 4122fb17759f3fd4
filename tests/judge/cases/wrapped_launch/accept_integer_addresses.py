"""The kernel is given addresses as integers."""

import torch
import triton
import triton.language as tl


@triton.jit
def square_plus_one(source, target, count, BLOCK: tl.constexpr):
    source, target = source.to(tl.pointer_type(tl.float32)), target.to(tl.pointer_type(tl.float32))
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(source + at, at < count)
    tl.store(target + at, value * value + 1, at < count)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        out = torch.empty_like(x)
        square_plus_one[(triton.cdiv(x.numel(), 512),)](x.data_ptr(), out.data_ptr(), x.numel(), BLOCK=512)
        return out
