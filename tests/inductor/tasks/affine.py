import torch
from torch import nn


class Affine(nn.Module):
    def __init__(self, width, scale=1.5):
        super(Affine, self).__init__()  # noqa: UP008
        self.b = nn.Parameter(torch.randn(width))
        self.w = nn.Parameter(torch.randn(width))
        self.scale = scale

    def forward(self, x: torch.Tensor, shift: float = 0.25, *, mask=None) -> torch.Tensor:
        return (x * self.w + self.b) * self.scale + shift


def get_init_inputs():
    return [[12], {}]


def get_inputs():
    return [torch.randn(5, 12)]
