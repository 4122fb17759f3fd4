import torch
import triton
import triton.language as tl
from torch import nn


@triton.jit
def centre_kernel(x_ptr, out_ptr, width, BLOCK: tl.constexpr):
    cols = tl.arange(0, BLOCK)
    offsets = tl.program_id(0) * width + cols
    x = tl.load(x_ptr + offsets, mask=cols < width, other=0.0)
    tl.store(out_ptr + offsets, x - tl.sum(x) / BLOCK, mask=cols < width)


class ModelNew(nn.Module):
    def forward(self, x):
        x = x.contiguous()
        out = torch.empty_like(x)
        rows, width = x.shape
        centre_kernel[(rows,)](x, out, width, BLOCK=triton.next_power_of_2(width))
        return out
