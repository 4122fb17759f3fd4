import torch
import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def gate_kernel(y_ptr, gain_ptr, out_ptr, count, width, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = i < count
    y = tl.load(y_ptr + i, mask=inside)
    gain = tl.load(gain_ptr + i % width, mask=inside)
    tl.store(out_ptr + i, y * tl.sigmoid(y.to(tl.float32)) * gain, mask=inside)


class ModelNew(nn.Module):
    def __init__(self, features, hidden):
        super().__init__()
        self.project = nn.Linear(features, hidden)
        self.gain = nn.Parameter(torch.ones(hidden))

    def forward(self, x):
        y = self.project(x).contiguous()
        out = torch.empty_like(y)
        gate_kernel[(triton.cdiv(y.numel(), 1024),)](y, self.gain, out, y.numel(), y.shape[-1], BLOCK=1024)
        return out
