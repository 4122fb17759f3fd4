import torch
from torch import nn


class Stack(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Conv2d(3, 6, 3, padding=1), nn.BatchNorm2d(6), nn.ReLU(inplace=True), nn.MaxPool2d(2))
        self.add_module("9", nn.Flatten())
        self.add_module("head-1", nn.Linear(120, 7))


def get_init_inputs():
    return []


def get_inputs():
    return [torch.randn(2, 3, 9, 11)]
