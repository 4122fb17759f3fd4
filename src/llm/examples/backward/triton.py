import torch
import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def forward_kernel(x_ptr, scale_ptr, out_ptr, width, BLOCK: tl.constexpr):
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    inside = columns < width
    offsets = tl.program_id(0) * width + columns
    gate = tl.sigmoid(tl.load(x_ptr + offsets, mask=inside).to(tl.float32))
    tl.store(out_ptr + offsets, gate * tl.load(scale_ptr + columns, mask=inside), mask=inside)


@triton.jit
def backward_kernel(grad_ptr, x_ptr, scale_ptr, grad_x_ptr, grad_scale_ptr, rows, width, BLOCK: tl.constexpr):
    columns = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = columns < width
    scale = tl.load(scale_ptr + columns, mask=inside)
    grad_scale = tl.zeros((BLOCK,), tl.float32)  # every row uses the scale, so its gradient sums over them
    for row in range(rows):
        offsets = row * width + columns
        grad = tl.load(grad_ptr + offsets, mask=inside).to(tl.float32)
        gate = tl.sigmoid(tl.load(x_ptr + offsets, mask=inside).to(tl.float32))
        tl.store(grad_x_ptr + offsets, grad * scale * gate * (1.0 - gate), mask=inside)
        grad_scale += grad * gate
    tl.store(grad_scale_ptr + columns, grad_scale, mask=inside)


class ScaledSigmoid(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, scale):
        ctx.save_for_backward(x, scale)
        rows, width = x.shape
        out = x.new_empty(rows, width)
        forward_kernel[(rows, triton.cdiv(width, 256))](x.contiguous(), scale, out, width, BLOCK=256)
        return out

    @staticmethod
    def backward(ctx, grad):
        x, scale = ctx.saved_tensors
        rows, width = x.shape
        grad_x, grad_scale = x.new_empty(rows, width), torch.empty_like(scale)
        backward_kernel[(triton.cdiv(width, 64),)](
            grad.contiguous(), x.contiguous(), scale, grad_x, grad_scale, rows, width, BLOCK=64
        )
        return grad_x, grad_scale


class ModelNew(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(features))

    def forward(self, x):
        return ScaledSigmoid.apply(x, self.scale)
