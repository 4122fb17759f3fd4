"""The first half of ViT-L's MLP: a product with a bias and an activation after it."""

import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, width, hidden):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(width, hidden), nn.GELU())

    def forward(self, x):
        return self.layers(x)


batch_size = 64
length = 197
width = 1024
hidden = 4096


def get_inputs():
    return [torch.randn(batch_size, length, width)]


def get_init_inputs():
    return [width, hidden]
