"""One layer of ViT-B, with normalisation before its attention and before its MLP."""

import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, heads, head_dim):
        super().__init__()
        width = heads * head_dim
        self.heads = heads
        self.scale = head_dim**-0.5
        self.attention_norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.projection = nn.Linear(width, width)
        self.mlp_norm = nn.LayerNorm(width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Dropout(0.1), nn.Linear(4 * width, width))

    def forward(self, x):
        batch, length, width = x.shape
        qkv = self.qkv(self.attention_norm(x)).reshape(batch, length, 3, self.heads, -1)
        q, k, v = qkv.permute(2, 0, 3, 1, 4).unbind(0)
        weights = (q @ k.transpose(-2, -1) * self.scale).softmax(dim=-1)
        x = x + self.projection((weights @ v).transpose(1, 2).reshape(batch, length, width))
        return x + self.mlp(self.mlp_norm(x))


batch_size = 64
length = 197
heads = 12
head_dim = 64


def get_inputs():
    return [torch.randn(batch_size, length, heads * head_dim)]


def get_init_inputs():
    return [heads, head_dim]
