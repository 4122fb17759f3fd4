import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x, gate):
        return x * torch.sigmoid(gate)


batch_size = 64
width = 1000


def get_inputs():
    return [torch.randn(batch_size, width), torch.randn(batch_size, width)]


def get_init_inputs():
    return []
