"""Half of the input has nearly the same mean as all of it, whatever its sign."""

import torch
import torch.nn as nn


class Model(nn.Module):
    def forward(self, x):
        return x.abs().mean()


size = 2_000_000


def get_inputs():
    return [torch.rand(size)]


def get_init_inputs():
    return []
