"""`Tensor.backward` calls a `backward` that allocates with `device="cuda"`."""

import torch
import triton
import triton.language as tl


@triton.jit
def cube(source, upstream, target, count, SLOPE: tl.constexpr):
    at = tl.program_id(0) * 256 + tl.arange(0, 256)
    x = tl.load(source + at, at < count)
    tl.store(target + at, x * x * (3 * tl.load(upstream + at, at < count) if SLOPE else x), at < count)


def launch(x, upstream, slope):
    out = torch.empty(x.shape, device="cuda")
    cube[(triton.cdiv(len(x), 256),)](x, upstream, out, len(x), slope)
    return out


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return launch(x, x, False)

    @staticmethod
    def backward(ctx, upstream):
        return launch(*ctx.saved_tensors, upstream, True)


class ModelNew(torch.nn.Module):
    def forward(self, x, upstream):
        with torch.enable_grad():
            x = x.detach().requires_grad_()
            Cube.apply(x).backward(upstream)
        return x.grad
