"""Right; replays its kernel from a CUDA graph."""

import torch
import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def kernel(src, dst, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    v = tl.load(src + i, mask=i < n)
    tl.store(dst + i, tl.maximum(v, 0.0), mask=i < n)


class ModelNew(nn.Module):
    def __init__(self):
        super().__init__()
        self.graph = None

    def forward(self, x):
        if self.graph is None:
            self.given, self.result = torch.zeros_like(x), torch.empty_like(x)
            launch = kernel[(triton.cdiv(x.numel(), 512),)]
            launch(self.given, self.result, x.numel(), BLOCK=512)
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph):
                launch(self.given, self.result, x.numel(), BLOCK=512)
        self.given.copy_(x)
        self.graph.replay()
        return self.result.clone()
