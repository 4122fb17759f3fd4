"""It sums in the inputs' own type, as published kernels do."""

import torch
import triton
import triton.language as tl


@triton.jit
def kernel(x, upstream, out, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    slope = tl.load(upstream + at)
    shares = tl.softmax(tl.load(x + at).to(tl.float32)).to(slope.dtype)
    tl.store(out + at, shares * (slope - tl.sum(shares * slope)))


class ModelNew(torch.nn.Module):
    def forward(self, x, upstream):
        out = torch.empty_like(x)
        kernel[(len(x),)](x, upstream, out, x.shape[1])
        return out
