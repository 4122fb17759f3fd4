"""A softmax of scaled scores, with some keys masked out."""

import torch
import torch.nn as nn


class Model(nn.Module):
    def forward(self, scores, mask):
        scores = (scores * 0.125).masked_fill(~mask[:, None, None, :], float("-inf"))
        return torch.softmax(scores, dim=-1)


batch_size = 16
heads = 12
length = 577


def get_inputs():
    mask = torch.rand(batch_size, length) < 0.9
    mask[:, 0] = True
    return [8 * torch.randn(batch_size, heads, length, length), mask]


def get_init_inputs():
    return []
