"""Rotary position embeddings for queries and for a smaller number of keys."""

import torch
import torch.nn as nn


class Model(nn.Module):
    def rotate_half(self, x):
        half = x.shape[-1] // 2
        return torch.cat((-x[..., half:], x[..., :half]), dim=-1)

    def forward(self, q, k, cos, sin):
        return q * cos + self.rotate_half(q) * sin, k * cos + self.rotate_half(k) * sin


batch_size = 6
heads = 32
kv_heads = 8
length = 2048
head_dim = 128


def get_inputs():
    q = torch.randn(batch_size, heads, length, head_dim)
    k = torch.randn(batch_size, kv_heads, length, head_dim)
    angles = 6.28 * torch.rand(length, head_dim)
    return [q, k, angles.cos(), angles.sin()]


def get_init_inputs():
    return []
