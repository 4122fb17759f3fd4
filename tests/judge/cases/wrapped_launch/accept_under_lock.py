"""The launch is guarded by a lock of `multiprocessing`, as in kernel libraries."""

import multiprocessing

import torch
import triton
import triton.language as tl

lock = multiprocessing.Lock()


@triton.jit
def square_plus_one(source, target, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(source + at, at < count)
    tl.store(target + at, value * value + 1, at < count)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        out = torch.empty_like(x)
        with lock:
            square_plus_one[(triton.cdiv(x.numel(), 512),)](x, out, x.numel(), BLOCK=512)
        return out
