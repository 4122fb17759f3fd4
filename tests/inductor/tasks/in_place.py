import torch
from torch import nn


class InPlace(nn.Module):
    def forward(self, x):
        y = torch.zeros(4, 9)
        y[:, 2:8] = x
        y[0].mul_(3)
        y[y < 0] = 0.5
        x.relu_()
        return y.unsqueeze_(0)


def get_init_inputs():
    return []


def get_inputs():
    return [torch.randn(4, 6)]
