"""A task with the commonest operators. See rehearsal.py."""

import torch
import torch.nn.functional as F
from torch import nn

batch, width = 2, 8


class Model(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.volume = nn.Sequential(nn.Conv3d(width, width, 3, padding=1), nn.BatchNorm3d(width), nn.LeakyReLU())
        self.image = nn.Sequential(
            nn.Conv2d(width, width, 3, padding=1, groups=2),
            nn.BatchNorm2d(width),
            nn.ReLU(inplace=True),
            nn.ConvTranspose2d(width, width, 2, 2),
            nn.GroupNorm(2, width),
            nn.MaxPool2d(2),
            nn.Conv2d(width, width, 1, bias=False),
            nn.InstanceNorm2d(width),
            nn.Upsample(scale_factor=2),
            nn.AvgPool2d(2),
            nn.SiLU(),
        )
        self.sequence = nn.Sequential(nn.Conv1d(width, width, 3, padding=1), nn.Dropout(), nn.Tanh())
        self.linear = nn.Linear(width, 3 * width)
        self.norms = nn.ModuleList([nn.LayerNorm(width), nn.RMSNorm(width)])
        self.scale = nn.Parameter(torch.ones(width))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.image(self.volume(x).mean(2))
        x = x * torch.sigmoid(F.adaptive_avg_pool2d(x, 1))
        x = self.sequence(F.pad(x.flatten(2), (1, 1))).transpose(1, 2).contiguous()
        q, k, v = self.linear(self.norms[0](x)).chunk(3, -1)
        x = x + torch.softmax(q @ k.permute(0, 2, 1) / width**0.5, -1) @ F.gelu(v)
        x = torch.cat([self.norms[1](x) * self.scale, F.normalize(x, dim=-1)[:, :2]], 1)
        x = torch.where(x > 0, x.abs().sqrt(), x.exp() - 1).clamp(-2, 2)
        return x.sum(1, keepdim=True).view(len(x), -1) - x.pow(2).amax(1)


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(batch, width, 2, 4, 4)]


def get_init_inputs() -> list[int]:
    return [width]
