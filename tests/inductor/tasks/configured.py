"""Its kernels hold a field of an object, one of torch's classes, and a flag that `train` sets."""

from types import SimpleNamespace

import torch
from torch import nn


class Configured(nn.Module):
    def __init__(self, config, act=nn.ReLU, place="cpu"):
        super().__init__()
        self.heads, self.act, self.doubled = config.attention.heads, act(), False
        self.switches = 0
        zeros = torch.zeros(getattr(config, "width", 1), device=place)
        self.gain = nn.Parameter(zeros)
        self.register_buffer("mean", zeros)
        self.register_buffer("log_deviation", zeros)

    @torch.no_grad()
    def train(self, mode=True):
        self.doubled, self.switches = not mode, self.switches + 1
        return super().train(mode)

    def forward(self, x):
        x = (x - self.mean) / self.log_deviation.exp() + self.gain
        if x.shape[0] == 1 and x.shape[1] > 256:
            x = x[:, ::2]
        return self.act(x * 2 if self.doubled else x).mean(1).unflatten(-1, (self.heads, -1)).softmax(-1)


def get_init_inputs():
    return [[SimpleNamespace(attention=SimpleNamespace(heads=2), width=12, unused=5)], {}]


def get_inputs():
    return [torch.randn(3, 5, 12)]
