"""A product that is shrunk on the CPU."""

import torch

depth = 65536


class Model(torch.nn.Module):
    def forward(self, a, b):
        return a @ b


def get_inputs():
    return [torch.randn(256, depth), torch.randn(depth, 256)]


def get_init_inputs():
    return []
