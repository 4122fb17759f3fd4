import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.score = nn.Linear(features, 1)

    def forward(self, x):
        return self.score(torch.relu(x))


def get_inputs():
    return [torch.randn(48, 200)]


def get_init_inputs():
    return [200]
