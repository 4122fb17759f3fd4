import torch
from torch import nn


class Convolutions(nn.Module):
    def __init__(self):
        super().__init__()
        self.line = nn.ModuleList([nn.Conv1d(4, 5, 3, dilation=2, padding=3), nn.ConvTranspose1d(4, 3, 4, stride=3)])
        self.plane = nn.ModuleList(
            [
                nn.Conv2d(8, 10, (3, 2), stride=(2, 1), groups=2, bias=False),
                nn.Conv2d(8, 16, 3, padding=1, groups=8),
                nn.Conv2d(8, 20, 1),
                nn.ConvTranspose2d(8, 6, 3, stride=2, padding=(2, 0), output_padding=1, dilation=(2, 1), groups=2),
            ]
        )
        self.volume = nn.ModuleList([nn.Conv3d(2, 3, (2, 3, 3), padding=(0, 1, 2)), nn.ConvTranspose3d(2, 3, 2, 2)])

    def forward(self, line, plane, volume):
        return [f(line) for f in self.line], [f(plane) for f in self.plane], [f(volume) for f in self.volume]


def get_init_inputs():
    return []


def get_inputs():
    return [torch.randn(2, 4, 19), torch.randn(2, 8, 7, 9), torch.randn(1, 2, 4, 5, 6)]
