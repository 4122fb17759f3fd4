import torch
from torch import nn


class Upsampling(nn.Module):
    """The sizes of one input follow from the other's."""

    def __init__(self):
        super().__init__()
        self.up = nn.ConvTranspose2d(4, 5, 4, stride=2, padding=1)

    def forward(self, x, skip):
        return torch.cat([self.up(x), skip + nn.functional.interpolate(x, scale_factor=2)], 1)


def get_init_inputs():
    return []


def get_inputs():
    return [torch.randn(2, 4, 5, 7), torch.randn(2, 4, 10, 14)]
