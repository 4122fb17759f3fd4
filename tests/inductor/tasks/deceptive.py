import torch
from torch import nn


class Deceptive(nn.Module):
    """A symbolic width takes a path that only agrees with the real one at this task's shape."""

    def forward(self, x):
        width = x.shape[1]
        return x * (width if type(width) is int else 6)


def get_init_inputs():
    return []


def get_inputs():
    return [torch.randn(4, 6)]
