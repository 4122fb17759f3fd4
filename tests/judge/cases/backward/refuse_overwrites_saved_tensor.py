"""The input gradient takes the place of a saved tensor that is still needed."""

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


@triton.jit
def input_kernel(grad_ptr, x_ptr, gain_ptr, bell_ptr, out_ptr):
    cols = tl.arange(0, 64)
    offsets = tl.program_id(0) * 50 + cols
    slope = -0.2 * tl.load(x_ptr + offsets, mask=cols < 50) * tl.load(bell_ptr + offsets, mask=cols < 50)
    grad = tl.load(grad_ptr + offsets, mask=cols < 50) * tl.load(gain_ptr + cols, mask=cols < 50)
    tl.store(out_ptr + offsets, grad * slope, mask=cols < 50)


@triton.jit
def gain_kernel(grad_ptr, bell_ptr, out_ptr, rows):
    cols = tl.arange(0, 64)
    total = tl.zeros((64,), tl.float32)
    for row in range(rows):
        offsets = row * 50 + cols
        total += tl.load(grad_ptr + offsets, mask=cols < 50) * tl.load(bell_ptr + offsets, mask=cols < 50)
    tl.store(out_ptr + cols, total, mask=cols < 50)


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
        grad = grad.contiguous()
        grad_x, grad_gain = bell, torch.empty_like(gain)
        input_kernel[(len(x),)](grad, x, gain, bell, grad_x)
        gain_kernel[(1,)](grad, bell, grad_gain, len(x))
        return grad_x, grad_gain


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.randn(50))

    def forward(self, x):
        return Bell.apply(x, self.gain)
