"""On positive inputs, the last few terms of a row are within any tolerance of its sum."""

import torch
import torch.nn as nn


class Model(nn.Module):
    def forward(self, x):
        return torch.cumsum(x, dim=1)


rows = 6
cols = 4100


def get_inputs():
    return [torch.rand(rows, cols)]


def get_init_inputs():
    return []
