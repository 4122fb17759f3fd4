import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return x - x.mean(dim=1, keepdim=True)


batch_size = 64
width = 1000


def get_inputs():
    return [torch.randn(batch_size, width)]


def get_init_inputs():
    return []
