"""A wrapped launch is checked like any other: this one stores past the end."""

import torch
import triton
import triton.language as tl


@triton.jit
def square_plus_one(source, target, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(source + at, at < count)
    tl.store(target + at, value * value + 1)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        out = torch.empty_like(x)
        torch.library.wrap_triton(square_plus_one)[(triton.cdiv(x.numel(), 512),)](x, out, x.numel(), BLOCK=512)
        return out
