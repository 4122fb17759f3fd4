"""One new token against a long cache, with several query heads for each head of keys."""

import math

import torch
import torch.nn as nn
import torch.nn.functional as F


class Model(nn.Module):
    def forward(self, q, keys, values):
        group = q.size(1) // keys.size(1)
        keys = keys.repeat_interleave(group, dim=1)
        values = values.repeat_interleave(group, dim=1)
        scores = torch.matmul(q, keys.transpose(2, 3)) / math.sqrt(q.size(-1))
        return torch.matmul(F.softmax(scores.float(), dim=-1).type_as(q), values)


batch_size = 6
kv_heads = 8
group = 4
length = 7500
head_dim = 128


def get_inputs():
    q = torch.randn(batch_size, kv_heads * group, 1, head_dim)
    keys = torch.randn(batch_size, kv_heads, length, head_dim)
    values = torch.randn(batch_size, kv_heads, length, head_dim)
    return [q, keys, values]


def get_init_inputs():
    return []
