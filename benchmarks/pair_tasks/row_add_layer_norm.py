"""A residual sum and layer normalisation, as after each half of a BERT layer."""

import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width, eps=1e-12)

    def forward(self, x, residual):
        return self.norm(x + residual)


batch_size = 160
length = 384
width = 768


def get_inputs():
    return [torch.randn(batch_size, length, width), torch.randn(batch_size, length, width)]


def get_init_inputs():
    return [width]
