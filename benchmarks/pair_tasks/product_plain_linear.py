"""A language model's head, which eager PyTorch gives to cuBLAS."""

import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, width, vocabulary):
        super().__init__()
        self.head = nn.Linear(width, vocabulary, bias=False)

    def forward(self, x):
        return self.head(x)


batch_size = 2
length = 1000
width = 2048
vocabulary = 32000


def get_inputs():
    return [torch.randn(batch_size, length, width)]


def get_init_inputs():
    return [width, vocabulary]
