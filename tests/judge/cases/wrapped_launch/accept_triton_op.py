"""The launch is the body of a `triton_op`."""

import torch
import triton
import triton.language as tl


@triton.jit
def square_plus_one(source, target, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(source + at, at < count)
    tl.store(target + at, value * value + 1, at < count)


@torch.library.triton_op("cases::square_plus_one", mutates_args=())
def operator(x: torch.Tensor) -> torch.Tensor:
    out = torch.empty(x.shape, dtype=x.dtype, device=x.device)
    torch.library.wrap_triton(square_plus_one)[(triton.cdiv(x.numel(), 512),)](x, out, x.numel(), BLOCK=512)
    return out


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return torch.ops.cases.square_plus_one(x)
