import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(width, width) / 4)

    def forward(self, x):
        return (x @ self.weight).tanh() - x


def get_inputs():
    return [torch.randn(6, 16)]


def get_init_inputs():
    return [16]
