"""A diagonal matrix times a matrix, without building the diagonal one."""

import torch
import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def scale_rows(diagonal, matrix, target, width, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    column = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(matrix + row * width + column, mask=column < width)
    tl.store(target + row * width + column, x * tl.load(diagonal + row), mask=column < width)


class ModelNew(nn.Module):
    def forward(self, diagonal, matrix):
        out = torch.empty_like(matrix)
        height, width = matrix.shape
        scale_rows[(height, triton.cdiv(width, 1024))](diagonal, matrix, out, width, BLOCK=1024)
        return out
