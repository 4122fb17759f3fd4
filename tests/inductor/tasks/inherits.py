"""A constructor of torch's, and a `forward` that is assigned after the class."""

import torch
from torch import nn


class Inherits(nn.Conv1d):
    pass


def rectified(self, x):
    return nn.Conv1d.forward(self, x).relu()


Inherits.forward = rectified


def get_init_inputs():
    return [[4, 8, 3], {}]


def get_inputs():
    return [torch.randn(3, 4, 16)]
