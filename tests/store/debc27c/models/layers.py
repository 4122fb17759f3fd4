# SPDX-License-Identifier: MIT
import not_installed
import torch
from torch import nn


class Blend(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.weight = nn.Parameter(torch.rand(dim))

    def forward(self, x):
        return x.sin() * self.weight + x.cos()


class Wave(nn.Module):
    def forward(self, x):
        return x.sin() - x


class Ripple(nn.Module):
    def forward(self, x):
        return x.sin() - x


class Needy(nn.Module):
    def forward(self, x):
        return not_installed.f(x)
