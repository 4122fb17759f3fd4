"""Right; holds the weights under other names, and draws them in another way."""

import torch
import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def kernel(x, vw, vb, gw, gb, dst, cols, BLOCK: tl.constexpr):
    row, col = tl.program_id(0), tl.program_id(1)
    j = tl.arange(0, BLOCK)
    v = tl.load(x + row * cols + j, mask=j < cols, other=0.0)
    value = tl.sum(v * tl.load(vw + col * cols + j, mask=j < cols, other=0.0), 0) + tl.load(vb + col)
    gate = tl.sum(v * tl.load(gw + col * cols + j, mask=j < cols, other=0.0), 0) + tl.load(gb + col)
    tl.store(dst + row * cols + col, value * tl.sigmoid(gate))


class ModelNew(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.w1 = nn.Parameter(torch.randn(width, width))
        self.b1 = nn.Parameter(torch.zeros(width))
        self.w2 = nn.Parameter(torch.randn(width, width))
        self.b2 = nn.Parameter(torch.zeros(width))

    def forward(self, x):
        out = torch.empty_like(x)
        block = triton.next_power_of_2(x.shape[1])
        kernel[tuple(x.shape)](x, self.w1, self.b1, self.w2, self.b2, out, x.shape[1], BLOCK=block)
        return out
