"""The embeddings of tokens and of their positions, for a batch that reads nearly all of the table."""

import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, vocabulary, length, width):
        super().__init__()
        self.tokens = nn.Embedding(vocabulary, width)
        self.positions = nn.Embedding(length, width)

    def forward(self, ids):
        return self.tokens(ids) + self.positions(torch.arange(ids.size(1), device=ids.device))


batch_size = 256
length = 512
vocabulary = 30522
width = 768


def get_inputs():
    return [torch.randint(0, vocabulary, (batch_size, length))]


def get_init_inputs():
    return [vocabulary, length, width]
