"""Causal attention by hand from one fused projection, with a head size that is no power of two."""

import math

import torch
import torch.nn as nn
import torch.nn.functional as F


class Model(nn.Module):
    def __init__(self, heads, length):
        super().__init__()
        self.heads = heads
        self.register_buffer("visible", torch.tril(torch.ones(length, length)))

    def forward(self, qkv):
        batch, length, _ = qkv.shape
        q, k, v = (part.view(batch, length, self.heads, -1).transpose(1, 2) for part in qkv.chunk(3, dim=-1))
        scores = q @ k.transpose(-2, -1) / math.sqrt(q.size(-1))
        scores = scores.masked_fill(self.visible[:length, :length] == 0, float("-inf"))
        return (F.softmax(scores, dim=-1) @ v).transpose(1, 2).reshape(batch, length, -1)


batch_size = 4
heads = 32
length = 1024
head_dim = 80


def get_inputs():
    return [torch.randn(batch_size, length, 3 * heads * head_dim)]


def get_init_inputs():
    return [heads, length]
