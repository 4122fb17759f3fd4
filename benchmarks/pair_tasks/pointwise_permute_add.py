"""A scaled channels-last branch added to a channels-first shortcut."""

import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.gamma = nn.Parameter(torch.ones(channels))

    def forward(self, shortcut, branch):
        return shortcut + (self.gamma * branch).permute(0, 3, 1, 2)


batch_size = 96
channels = 192
size = 56


def get_inputs():
    return [torch.randn(batch_size, channels, size, size), torch.randn(batch_size, size, size, channels)]


def get_init_inputs():
    return [channels]
