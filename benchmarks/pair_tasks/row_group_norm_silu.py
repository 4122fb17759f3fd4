"""Group normalisation and SiLU in a diffusion U-Net: few rows, and very long."""

import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.norm = nn.GroupNorm(32, channels)
        self.activation = nn.SiLU()

    def forward(self, x):
        return self.activation(self.norm(x))


batch_size = 16
channels_per_group = 10
size = 96


def get_inputs():
    return [torch.randn(batch_size, 32 * channels_per_group, size, size)]


def get_init_inputs():
    return [32 * channels_per_group]
