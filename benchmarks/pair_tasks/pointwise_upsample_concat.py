"""A U-Net's way up: resize, pad to the skip connection's size, and concatenate."""

import torch
import torch.nn as nn
import torch.nn.functional as F


class Model(nn.Module):
    def forward(self, x, skip):
        x = F.interpolate(x, scale_factor=2, mode="bilinear", align_corners=False)
        x = F.pad(x, (0, skip.size(3) - x.size(3), 0, skip.size(2) - x.size(2)))
        return torch.cat([skip, x], dim=1)


batch_size = 8
channels = 128
height = 80
width = 119


def get_inputs():
    x = torch.randn(batch_size, channels, height, width)
    skip = torch.randn(batch_size, channels, 2 * height, 2 * width + 1)
    return [x, skip]


def get_init_inputs():
    return []
