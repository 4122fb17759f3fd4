"""A graph network's aggregation: each edge's weighted message is added to its target node."""

import torch
import torch.nn as nn


class Model(nn.Module):
    def forward(self, x, messages, weights, targets):
        return x.index_add(0, targets, messages * weights.unsqueeze(-1))


nodes = 169343
edges = 700000
width = 128


def get_inputs():
    return [torch.randn(nodes, width), torch.randn(edges, width), torch.rand(edges), torch.randint(0, nodes, (edges,))]


def get_init_inputs():
    return []
