"""A bottleneck block of ResNet-50."""

import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, planes):
        super().__init__()
        self.reduce = nn.Conv2d(4 * planes, planes, 1, bias=False)
        self.reduce_norm = nn.BatchNorm2d(planes)
        self.conv = nn.Conv2d(planes, planes, 3, padding=1, bias=False)
        self.conv_norm = nn.BatchNorm2d(planes)
        self.expand = nn.Conv2d(planes, 4 * planes, 1, bias=False)
        self.expand_norm = nn.BatchNorm2d(4 * planes)
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x):
        out = self.relu(self.reduce_norm(self.reduce(x)))
        out = self.relu(self.conv_norm(self.conv(out)))
        out = self.expand_norm(self.expand(out))
        out += x
        return self.relu(out)


batch_size = 64
planes = 128
size = 28


def get_inputs():
    return [torch.randn(batch_size, 4 * planes, size, size)]


def get_init_inputs():
    return [planes]
