import torch
from torch import nn


class Squeezes(nn.Module):
    """With a batch of 1 it reduces another axis, and its output keeps the shape that the trace predicts."""

    def forward(self, x):
        return x * x.squeeze().sum(0)


def get_init_inputs():
    return []


def get_inputs():
    return [torch.randn(4, 6)]
