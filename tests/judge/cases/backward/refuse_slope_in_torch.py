"""PyTorch works out each slope from what the kernel saved, and uses the output gradient last."""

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


class Bell(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, gain):
        bell, out = torch.empty_like(x), torch.empty_like(x)
        forward_kernel[(len(x),)](x, gain, bell, out)
        ctx.save_for_backward(x, gain, bell)
        return out

    @staticmethod
    def backward(ctx, grad):
        x, gain, bell = ctx.saved_tensors
        return grad * (gain * bell * x * -0.2), grad * bell


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.randn(50))

    def forward(self, x):
        return Bell.apply(x, self.gain)
