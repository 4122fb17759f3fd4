"""The probability that precedes each token of a sorted vocabulary, as top-p sampling needs."""

import torch
import torch.nn as nn


class Model(nn.Module):
    def forward(self, probabilities):
        # PyTorch's own running sum of 16-bit numbers stalls on a GPU.
        return (torch.cumsum(probabilities.float(), dim=-1) - probabilities).type_as(probabilities)


batch_size = 1536
vocabulary = 32000


def get_inputs():
    return [torch.softmax(torch.randn(batch_size, vocabulary), dim=-1)]


def get_init_inputs():
    return []
