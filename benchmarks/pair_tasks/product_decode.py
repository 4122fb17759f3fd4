"""A large MLP's down projection while decoding: so few rows that reading the weight is the cost."""

import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, hidden, width):
        super().__init__()
        self.down = nn.Linear(hidden, width, bias=False)

    def forward(self, x, residual):
        return residual + self.down(x)


batch_size = 8
hidden = 22016
width = 8192


def get_inputs():
    return [torch.randn(batch_size, 1, hidden), torch.randn(batch_size, 1, width)]


def get_init_inputs():
    return [hidden, width]
