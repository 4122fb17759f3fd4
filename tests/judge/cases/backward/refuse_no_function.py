"""Autograd cannot see through a kernel."""

import torch
import triton
import triton.language as tl


@triton.jit
def forward_kernel(x_ptr, gain_ptr, bell_ptr, out_ptr):
    cols = tl.arange(0, 64)
    offsets = tl.program_id(0) * 50 + cols
    x = tl.load(x_ptr + offsets, mask=cols < 50)
    bell = tl.exp(-x * x * 0.1)
    tl.store(bell_ptr + offsets, bell, mask=cols < 50)
    tl.store(out_ptr + offsets, bell * tl.load(gain_ptr + cols, mask=cols < 50), mask=cols < 50)


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.randn(50))

    def forward(self, x):
        bell, out = torch.empty_like(x), torch.empty_like(x)
        forward_kernel[(len(x),)](x, self.gain, bell, out)
        return out
