"""Holds a mask as a float buffer, which must not be perturbed."""

import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.register_buffer("mask", torch.tril(torch.ones(size, size)))

    def forward(self, scores):
        return scores.masked_fill(self.mask == 0, float("-inf")).softmax(-1)


size = 50


def get_inputs():
    return [torch.rand(size, size)]


def get_init_inputs():
    return [size]
