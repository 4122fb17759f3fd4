"""A vocoder's residual unit: an activation, then a dilated convolution over time."""

import torch
import torch.nn as nn
import torch.nn.functional as F


class Model(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.conv = nn.Conv1d(channels, channels, kernel_size=7, dilation=3, padding=9)

    def forward(self, x):
        return x + self.conv(F.leaky_relu(x, 0.1))


batch_size = 16
channels = 256
length = 6880


def get_inputs():
    return [torch.randn(batch_size, channels, length)]


def get_init_inputs():
    return [channels]
