"""Volume rendering: each sample's opacity times the light that reaches it along its ray."""

import torch
import torch.nn as nn
import torch.nn.functional as F


class Model(nn.Module):
    def forward(self, density, distance):
        alpha = 1.0 - torch.exp(-F.relu(density) * distance)
        clear = torch.cat([torch.ones_like(alpha[:, :1]), 1.0 - alpha + 1e-10], dim=-1)
        return alpha * torch.cumprod(clear, dim=-1)[:, :-1]


rays = 160000
samples = 192


def get_inputs():
    return [torch.randn(rays, samples), 0.5 * torch.rand(rays, samples)]


def get_init_inputs():
    return []
