"""Attention within many small windows, by einsum, with a learned bias for each head."""

import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, heads, length, head_dim):
        super().__init__()
        self.scale = head_dim**-0.5
        self.bias = nn.Parameter(torch.randn(heads, length, length))

    def forward(self, q, k, v):
        scores = torch.einsum("bhid,bhjd->bhij", q * self.scale, k) + self.bias
        return torch.einsum("bhij,bhjd->bhid", scores.softmax(dim=-1), v)


batch_size = 2048
heads = 6
length = 49
head_dim = 32


def get_inputs():
    return [torch.randn(batch_size, heads, length, head_dim) for _ in range(3)]


def get_init_inputs():
    return [heads, length, head_dim]
