"""A constructor that tells classes apart, asserts with a private function and picks its own `forward`."""

import torch
from torch import _assert, nn


class Wide(nn.Linear):
    pass


class Narrow(nn.Linear):
    pass


class Chooser(nn.Module):
    def __init__(self, kinds, last):
        super().__init__()
        _assert(len(kinds) > 0, "no layers")
        torch._assert(last is Narrow, "the last layer must be narrow")
        self.layers = nn.ModuleList(kind(5, 5) for kind in kinds if kind in (Wide, Narrow))
        self.last = last(5, 2)
        if len(kinds) > 1:
            self.forward = self.forward_sum

    def forward(self, x):
        return self.last(x)

    def forward_sum(self, x):
        return self.last(sum(layer(x) for layer in self.layers))


def get_init_inputs():
    return [[[Wide, Narrow]], {"last": Narrow}]


def get_inputs():
    return [torch.randn(3, 5)]
