import torch
import triton
from triton.experimental import gluon
from triton.experimental.gluon import language as gl


@gluon.jit
def gate_kernel(x_ptr, scale_ptr, out_ptr, count, width, BLOCK: gl.constexpr):
    layout: gl.constexpr = gl.BlockedLayout(size_per_thread=[4], threads_per_warp=[32], warps_per_cta=[4], order=[0])
    i = gl.program_id(0) * BLOCK + gl.arange(0, BLOCK, layout=layout)
    inside = i < count
    x = gl.load(x_ptr + i, mask=inside).to(gl.float32)
    scale = gl.load(scale_ptr + i % width, mask=inside)
    gl.store(out_ptr + i, scale / (1.0 + gl.exp(-x)), mask=inside)


def gate(x, scale):
    x = x.contiguous()
    out = torch.empty_like(x)
    gate_kernel[(triton.cdiv(x.numel(), 1024),)](x, scale, out, x.numel(), x.shape[-1], BLOCK=1024, num_warps=4)
    return out
