import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, features, hidden):
        super().__init__()
        self.project = nn.Linear(features, hidden)
        self.gain = nn.Parameter(torch.ones(hidden))

    def forward(self, x):
        y = self.project(x)
        return y * torch.sigmoid(y) * self.gain


def get_inputs():
    return [torch.randn(48, 96)]


def get_init_inputs():
    return [96, 200]
