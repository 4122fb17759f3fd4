"""A bias and GELU's tanh form, written out, at the hidden width of GPT-2 XL."""

import math

import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, x):
        x = x + self.bias
        return 0.5 * x * (1.0 + torch.tanh(math.sqrt(2.0 / math.pi) * (x + 0.044715 * torch.pow(x, 3.0))))


batch_size = 8
length = 1024
width = 6400


def get_inputs():
    return [torch.randn(batch_size, length, width)]


def get_init_inputs():
    return [width]
