import torch
import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def score_kernel(x_ptr, weight_ptr, bias_ptr, out_ptr, width, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    columns = tl.arange(0, BLOCK)
    inside = columns < width
    x = tl.load(x_ptr + row * width + columns, mask=inside, other=0.0)
    weight = tl.load(weight_ptr + columns, mask=inside, other=0.0)
    tl.store(out_ptr + row, tl.sum(tl.maximum(x, 0.0) * weight) + tl.load(bias_ptr))


class ModelNew(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.score = nn.Linear(features, 1)  # holds the weights, and is never called

    def forward(self, x):
        rows, width = x.shape
        out = x.new_empty(rows, 1)
        block = triton.next_power_of_2(width)
        score_kernel[(rows,)](x.contiguous(), self.score.weight, self.score.bias, out, width, BLOCK=block)
        return out
