from collections import OrderedDict, namedtuple

import torch
from torch import nn

Moments = namedtuple("Moments", ["mean", "variance"])


class Structures(nn.Module):
    def forward(self, x, pair, options):
        y = x * pair[0] * pair[1] + options["bias"]
        parts = {"moments": Moments(y.mean(1), y.var(1)), "best": y.max(1), "missing": None}
        return y, [y.t(), y[1:, 2], x], parts, OrderedDict(count=y.numel(), total=y.sum())


def get_init_inputs():
    return []


def get_inputs():
    return [torch.randn(4, 6), [torch.randn(4, 6), 2], {"bias": torch.randn(6), "mode": "sum"}]
