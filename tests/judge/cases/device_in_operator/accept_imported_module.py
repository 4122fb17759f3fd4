"""The module that asks for a GPU is one that the candidate imports."""

import importlib
import pathlib
import sys

import torch

SOURCE = """
import torch
import triton
import triton.language as tl


@triton.jit
def largest(source, target, width, BLOCK: tl.constexpr):
    row, column = tl.program_id(0), tl.arange(0, BLOCK)
    tl.store(target + row, tl.max(tl.load(source + row * width + column, column < width, -float("inf"))))


def row_largest(x: torch.Tensor, graph: torch.cuda.CUDAGraph | None = None) -> torch.Tensor:
    assert x.is_cuda and x.device.type == "cuda" and torch.cuda.is_available()
    assert torch.cuda.current_stream().query() in (True, False)
    x = x.type("torch.cuda.FloatTensor")
    out = torch.empty(len(x), dtype=x.dtype, device=x.device)
    largest[(len(x),)](x, out, x.shape[1], triton.next_power_of_2(x.shape[1]))
    return out
"""

pathlib.Path("row_kernels.py").write_text(SOURCE)
sys.path.insert(0, str(pathlib.Path.cwd()))
row_kernels = importlib.import_module("row_kernels")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return row_kernels.row_largest(x)
