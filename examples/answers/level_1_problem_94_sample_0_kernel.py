"""The mean squared error, summed with atomics."""

import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def squared_error(a, b, mean, count, BLOCK: tl.constexpr, STEPS: tl.constexpr):
    first = tl.program_id(0).to(tl.int64) * BLOCK * STEPS
    total = tl.zeros([BLOCK], tl.float32)
    for step in range(STEPS):
        index = first + step * BLOCK + tl.arange(0, BLOCK)
        gap = tl.load(a + index, mask=index < count, other=0.0) - tl.load(b + index, mask=index < count, other=0.0)
        total += gap * gap
    tl.atomic_add(mean, tl.sum(total, 0) / count)


class ModelNew(nn.Module):
    def forward(self, predictions, targets):
        mean = predictions.new_zeros(())
        count = predictions.numel()
        squared_error[(triton.cdiv(count, 2048 * 32),)](predictions, targets, mean, count, BLOCK=2048, STEPS=32)
        return mean
