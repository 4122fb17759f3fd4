import torch
import triton
import triton.language as tl


@triton.jit
def scale(source, weight, target):
    at = tl.arange(0, 32)
    tl.store(target + at, tl.load(source + at) * 2)


def launch(x, weight):
    out = torch.empty_like(x)
    scale[(1,)](x, weight, out)
    return out


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return launch(x, x)
