"""Padding around a single pixel, which the same kernel has just computed."""

import torch
from torch import nn


class SinglePixel(nn.Module):
    def __init__(self):
        super().__init__()
        self.depthwise = nn.Conv2d(6, 6, 3, padding=1, groups=6)

    def forward(self, x):
        return self.depthwise(x.sin())


def get_init_inputs():
    return []


def get_inputs():
    return [torch.randn(3, 6, 1, 1)]
