import torch
from torch import nn


class Reductions(nn.Module):
    def forward(self, wide, tall):
        return wide.softmax(1), wide.square().sum(), wide.cumsum(1), tall.std(0), tall.topk(3).values, tall.t() + 1


def get_init_inputs():
    return []


def get_inputs():
    return [torch.randn(3, 5000), torch.randn(300, 40)]
