import torch

rows = 1500
cols = 1000
WORKLOADS = [{"rows": 1}]


def add_transposed(a, b):
    return a + b.T


def get_inputs():
    return [torch.randn(rows, cols), torch.randn(cols, rows)]
