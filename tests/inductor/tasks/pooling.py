import torch
from torch import nn


class Pooling(nn.Module):
    def forward(self, x):
        return (
            nn.functional.avg_pool2d(x, 6, stride=4, padding=2, ceil_mode=True, count_include_pad=False),
            nn.functional.avg_pool2d(x, (5, 7), stride=3, padding=1, ceil_mode=True),
            nn.functional.max_pool2d(x, 6, stride=3, padding=1),
            nn.functional.adaptive_avg_pool2d(x, (2, 3)),
            nn.functional.adaptive_avg_pool3d(x, (2, 4, 5)),
            *nn.functional.adaptive_max_pool2d(x, (3, 2), return_indices=True),
        )


def get_init_inputs():
    return []


def get_inputs():
    return [torch.randn(2, 3, 13, 17)]
