"""Its autotuner keeps its choices in something other than a dictionary."""

import torch
import triton
import triton.language as tl


@triton.jit
def square_plus_one(source, target, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(source + at, at < count)
    tl.store(target + at, value * value + 1, at < count)


class Choices:
    def __init__(self):
        self.known = {}

    def __contains__(self, key):
        return key in self.known

    def __getitem__(self, key):
        return self.known[key]

    def __setitem__(self, key, config):
        self.known[key] = config


tuned = triton.autotune([triton.Config({}, num_warps=warps) for warps in (2, 4)], key=["count"])(square_plus_one)
tuned.cache = Choices()


class ModelNew(torch.nn.Module):
    def forward(self, x):
        out = torch.empty_like(x)
        tuned[(triton.cdiv(x.numel(), 512),)](x, out, x.numel(), BLOCK=512)
        return out
