"""A GRU written as a loop over time, which returns its last state."""

import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, width, hidden):
        super().__init__()
        self.from_input = nn.Linear(width, 3 * hidden)
        self.from_state = nn.Linear(hidden, 3 * hidden)

    def forward(self, x, state):
        projected = self.from_input(x)
        for step in range(x.size(1)):
            input_reset, input_update, input_new = projected[:, step].chunk(3, dim=-1)
            state_reset, state_update, state_new = self.from_state(state).chunk(3, dim=-1)
            reset = torch.sigmoid(input_reset + state_reset)
            update = torch.sigmoid(input_update + state_update)
            state = (1 - update) * torch.tanh(input_new + reset * state_new) + update * state
        return state


batch_size = 256
length = 24
width = 300
hidden = 512


def get_inputs():
    return [torch.randn(batch_size, length, width), torch.randn(batch_size, hidden)]


def get_init_inputs():
    return [width, hidden]
