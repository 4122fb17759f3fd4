"""Each head's vector scaled to unit length, as in cosine attention: many short rows."""

import torch
import torch.nn as nn
import torch.nn.functional as F


class Model(nn.Module):
    def __init__(self, heads):
        super().__init__()
        self.temperature = nn.Parameter(torch.ones(heads, 1, 1))

    def forward(self, q):
        return F.normalize(q, dim=-1) * self.temperature


batch_size = 48
heads = 16
length = 1024
head_dim = 72


def get_inputs():
    return [torch.randn(batch_size, heads, length, head_dim)]


def get_init_inputs():
    return [heads]
