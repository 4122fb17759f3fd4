"""One LSTM layer of a word-level language model."""

import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, width, hidden):
        super().__init__()
        self.lstm = nn.LSTM(width, hidden, batch_first=True)

    def forward(self, x):
        output, _ = self.lstm(x)
        return output


batch_size = 80
length = 70
width = 400
hidden = 1152


def get_inputs():
    return [torch.randn(batch_size, length, width)]


def get_init_inputs():
    return [width, hidden]
