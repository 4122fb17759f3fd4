import torch


def gate(x, scale):
    return torch.sigmoid(x) * scale


def get_inputs():
    return [torch.randn(48, 200), torch.randn(200)]
