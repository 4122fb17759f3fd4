"""Its kernels hold what a layer that it is given computes."""

import torch
from torch import nn


class Wraps(nn.Module):
    def __init__(self, fn):
        super().__init__()
        self.fn = fn

    def forward(self, x):
        return self.fn(x).cumsum(1) + x


def get_init_inputs():
    return [[nn.Softsign()], {}]


def get_inputs():
    return [torch.randn(3, 7)]
