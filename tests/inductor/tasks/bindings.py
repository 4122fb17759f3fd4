import math

import torch
from torch import nn

SIGNS = torch.tensor([1.0, -1.0, 0.5, 2.0, -3.0, 0.1, 1.0, 4.0])


def call(x):
    return math.sqrt(2) * x


def maximum(a, b):
    return a if a > b else b


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.linear = nn.utils.parametrizations.weight_norm(nn.Linear(width, width))
        self.gain = torch.rand(width)
        self.reset()

    def reset(self):
        nn.init.normal_(self.linear.bias)

    def activate(self, x):
        return call(torch.relu(x))

    def forward(self, x):
        return self.activate(self.linear(x)) * self.gain


class Base(nn.Module):
    def forward(self, tokens):
        x = self.embed(tokens) * SIGNS + torch.arange(tokens.shape[1])[:, None] * self.step()
        for block in self.blocks:
            x = block(x)
        return self.head(self.extras["mix"](x) + self.tables[1]) * self.scales[0].data


class Bindings(Base):
    def __init__(self, width, depth):
        super().__init__()
        self.head = nn.Linear(width, maximum(11, width), bias=False)
        self.embed = nn.Embedding(11, width)
        self.head.weight = self.embed.weight
        self.blocks = nn.ModuleList(Block(width) for _ in range(depth))
        self.extras = nn.ModuleDict({"mix": nn.utils.weight_norm(nn.Linear(width, width))})
        self.scales = nn.ParameterList([nn.Parameter(torch.randn(11))])
        self.tables = [torch.randn(width), torch.randn(width)]
        self.__step = nn.Parameter(torch.tensor(0.1))

    def step(self):
        return self.__step


def get_init_inputs():
    return [[8], {"depth": 2}]


def get_inputs():
    return [torch.randint(0, 11, (3, 5))]
