import torch
from torch import nn


class Products(nn.Module):
    def __init__(self):
        super().__init__()
        self.bilinear = nn.Bilinear(3, 4, 5)

    def forward(self, a, b, precise):
        return (
            torch.addmm(b[0], a, b, beta=0.5, alpha=2),
            a[3:] @ a.t(),
            a @ b[:, 1],
            precise @ precise,
            self.bilinear(a[:, :3], a[:, 5:9]),
            torch.cdist(a[:4], a[4:9], p=1),
        )


def get_init_inputs():
    return []


def get_inputs():
    return [torch.randn(70, 37), torch.randn(37, 66), torch.randn(6, 6, dtype=torch.float64)]
