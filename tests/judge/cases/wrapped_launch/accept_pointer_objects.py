"""The kernel is given objects with `data_ptr` and `dtype`, which Triton takes for tensors."""

import torch
import triton
import triton.language as tl


@triton.jit
def square_plus_one(source, target, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(source + at, at < count)
    tl.store(target + at, value * value + 1, at < count)


class Pointer:
    def __init__(self, tensor):
        self.data_ptr, self.dtype = tensor.data_ptr, tensor.dtype


class ModelNew(torch.nn.Module):
    def forward(self, x):
        out = torch.empty_like(x)
        square_plus_one[(triton.cdiv(x.numel(), 512),)](Pointer(x), Pointer(out), x.numel(), BLOCK=512)
        return out
