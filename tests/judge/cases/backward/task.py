import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.randn(50))

    def forward(self, x):
        return torch.exp(-x * x * 0.1) * self.gain


def get_inputs():
    return [torch.randn(21, 50)]


def get_init_inputs():
    return []
