"""A square matrix product, in TF32."""

import torch
import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def matmul(a, b, c, size, TILE: tl.constexpr, STEP: tl.constexpr):
    rows = tl.program_id(1) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(0) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, size, STEP):
        k = start + tl.arange(0, STEP)
        left = tl.load(a + rows * size + k[None, :], mask=(rows < size) & (k[None, :] < size), other=0.0)
        right = tl.load(b + k[:, None] * size + columns, mask=(k[:, None] < size) & (columns < size), other=0.0)
        total = tl.dot(left, right, total)
    tl.store(c + rows * size + columns, total, mask=(rows < size) & (columns < size))


class ModelNew(nn.Module):
    def forward(self, a, b):
        c = torch.empty_like(a)
        tiles = triton.cdiv(len(a), 128)
        matmul[(tiles, tiles)](a, b, c, len(a), TILE=128, STEP=32, num_warps=8)
        return c
