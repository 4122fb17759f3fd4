"""One step of a U-Net for volumes: a convolution, instance normalisation and an activation."""

import torch
import torch.nn as nn
import torch.nn.functional as F


class Model(nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.conv = nn.Conv3d(in_channels, out_channels, kernel_size=3, padding=1)
        self.norm = nn.InstanceNorm3d(out_channels, affine=True)

    def forward(self, x):
        return F.leaky_relu(self.norm(self.conv(x)), 0.01)


batch_size = 2
in_channels = 32
out_channels = 64
depth = 40
size = 80


def get_inputs():
    return [torch.randn(batch_size, in_channels, depth, size, size)]


def get_init_inputs():
    return [in_channels, out_channels]
