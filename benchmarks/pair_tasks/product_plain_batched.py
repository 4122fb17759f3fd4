"""Each expert's tokens times its weights, which eager PyTorch gives to cuBLAS."""

import math

import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, experts, width, hidden):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(experts, width, hidden) / math.sqrt(width))

    def forward(self, x):
        return torch.bmm(x, self.weight)


experts = 32
capacity = 640
width = 2048
hidden = 1408


def get_inputs():
    return [torch.randn(experts, capacity, width)]


def get_init_inputs():
    return [experts, width, hidden]
