"""A sentence's embedding: the mean of the tokens that are not padding."""

import torch
import torch.nn as nn


class Model(nn.Module):
    def forward(self, tokens, mask):
        mask = mask.unsqueeze(-1).to(tokens.dtype)
        return (tokens * mask).sum(dim=1) / mask.sum(dim=1).clamp(min=1e-9)


batch_size = 256
length = 350
width = 1024


def get_inputs():
    lengths = torch.randint(length // 2, length + 1, (batch_size, 1))
    return [torch.randn(batch_size, length, width), (torch.arange(length) < lengths).long()]


def get_init_inputs():
    return []
