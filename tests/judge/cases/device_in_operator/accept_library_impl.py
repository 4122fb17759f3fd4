"""The operator is defined for CUDA alone, and allocates inside `with torch.device(...)`."""

import torch
import triton
import triton.language as tl


@triton.jit
def largest(source, target, width, BLOCK: tl.constexpr):
    row, column = tl.program_id(0), tl.arange(0, BLOCK)
    tl.store(target + row, tl.max(tl.load(source + row * width + column, column < width, -float("inf"))))


torch.library.define("rows::largest", "(Tensor x) -> Tensor")


@torch.library.impl("rows::largest", "cuda")
def row_largest(x: torch.Tensor) -> torch.Tensor:
    assert x.is_cuda and not x.is_cpu and torch.accelerator.is_available()
    with torch.device(x.device):
        out = torch.empty(len(x), dtype=x.dtype)
    largest[(len(x),)](x, out, x.shape[1], triton.next_power_of_2(x.shape[1]))
    return out


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return torch.ops.rows.largest(x)
