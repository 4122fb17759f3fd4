"""GEGLU: two products of one input, of which one gates the other."""

import torch
import torch.nn as nn
import torch.nn.functional as F


class Model(nn.Module):
    def __init__(self, width, hidden):
        super().__init__()
        self.projection = nn.Linear(width, 2 * hidden)

    def forward(self, x):
        value, gate = self.projection(x).chunk(2, dim=-1)
        return value * F.gelu(gate)


batch_size = 4
length = 4096
width = 640
hidden = 2560


def get_inputs():
    return [torch.randn(batch_size, length, width)]


def get_init_inputs():
    return [width, hidden]
