"""A diffusion U-Net's residual block, which adds the time's embedding between two convolutions."""

import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, channels, time_width):
        super().__init__()
        self.first = nn.Sequential(nn.GroupNorm(32, channels), nn.SiLU(), nn.Conv2d(channels, channels, 3, padding=1))
        self.time = nn.Sequential(nn.SiLU(), nn.Linear(time_width, channels))
        self.second = nn.Sequential(nn.GroupNorm(32, channels), nn.SiLU(), nn.Conv2d(channels, channels, 3, padding=1))

    def forward(self, x, time):
        hidden = self.first(x) + self.time(time)[:, :, None, None]
        return x + self.second(hidden)


batch_size = 8
channels_per_group = 10
size = 64
time_width = 1280


def get_inputs():
    return [torch.randn(batch_size, 32 * channels_per_group, size, size), torch.randn(batch_size, time_width)]


def get_init_inputs():
    return [32 * channels_per_group, time_width]
