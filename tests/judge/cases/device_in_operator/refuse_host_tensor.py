"""The body of a custom operator gives its kernel a tensor on the host."""

import torch
import triton
import triton.language as tl


@triton.jit
def largest(source, target, width, BLOCK: tl.constexpr):
    row, column = tl.program_id(0), tl.arange(0, BLOCK)
    tl.store(target + row, tl.max(tl.load(source + row * width + column, column < width, -float("inf"))))


@torch.library.custom_op("rows::largest", mutates_args=())
def row_largest(x: torch.Tensor) -> torch.Tensor:
    out = torch.empty(len(x), dtype=x.dtype)
    largest[(len(x),)](x, out, x.shape[1], triton.next_power_of_2(x.shape[1]))
    return out


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return row_largest(x)
