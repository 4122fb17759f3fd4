import torch
from torch import nn


class Branches(nn.Module):
    """Python computes with the sizes, and branches on them."""

    def forward(self, x):
        batch, length, width = x.shape
        if length > 40 or length % 4:
            return -x
        scale = sum(range(width)) * length**-0.5
        return x.view(batch, length // 4, 4, width).sum(2) * scale + (length // 8) / batch


def get_init_inputs():
    return []


def get_inputs():
    return [torch.randn(3, 16, 6)]
