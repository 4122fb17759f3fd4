import torch
from torch import nn


class Transpose(nn.Module):
    def forward(self, x):
        return x.transpose(1, 2)


def get_init_inputs():
    return []


def get_inputs():
    return [torch.randn(3, 20, 33)]
