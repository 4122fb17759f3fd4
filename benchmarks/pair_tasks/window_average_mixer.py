"""PoolFormer's token mixer: each neighbourhood's mean, without the padding, less its centre."""

import torch
import torch.nn as nn
import torch.nn.functional as F


class Model(nn.Module):
    def forward(self, x):
        return F.avg_pool2d(x, 3, stride=1, padding=1, count_include_pad=False) - x


batch_size = 256
channels = 192
size = 28


def get_inputs():
    return [torch.randn(batch_size, channels, size, size)]


def get_init_inputs():
    return []
