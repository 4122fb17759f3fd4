"""The grouped convolution of a ResNeXt block, with its normalisation and activation."""

import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, groups, group_width):
        super().__init__()
        channels = groups * group_width
        self.layers = nn.Sequential(
            nn.Conv2d(channels, channels, 3, padding=1, groups=groups, bias=False),
            nn.BatchNorm2d(channels),
            nn.ReLU(inplace=True),
        )

    def forward(self, x):
        return self.layers(x)


batch_size = 64
groups = 32
group_width = 16
size = 28


def get_inputs():
    return [torch.randn(batch_size, groups * group_width, size, size)]


def get_init_inputs():
    return [groups, group_width]
