"""A convolution that an answer may leave to PyTorch, and running statistics."""

import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.conv = nn.Conv2d(channels, 6, 3)
        self.norm = nn.BatchNorm2d(6)

    def forward(self, x):
        return self.norm(self.conv(x)).relu()


channels = 3


def get_inputs():
    return [torch.rand(4, channels, 14, 11)]


def get_init_inputs():
    return [channels]
