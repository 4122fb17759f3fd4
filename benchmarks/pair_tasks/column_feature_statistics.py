"""The mean and deviation of each feature over many frames: long columns, and few outputs."""

import torch
import torch.nn as nn


class Model(nn.Module):
    def forward(self, x):
        return x.mean(dim=0), x.std(dim=0)


frames = 1200000
features = 80


def get_inputs():
    return [torch.randn(frames, features) * (0.5 + torch.rand(features)) + torch.randn(features)]


def get_init_inputs():
    return []
