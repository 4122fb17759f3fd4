import torch
import triton
import triton.language as tl


@triton.jit
def gate_kernel(x_ptr, scale_ptr, out_ptr, count, width, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = i < count
    x = tl.load(x_ptr + i, mask=inside).to(tl.float32)
    scale = tl.load(scale_ptr + i % width, mask=inside)
    tl.store(out_ptr + i, tl.sigmoid(x) * scale, mask=inside)


def gate(x, scale):
    x = x.contiguous()
    out = torch.empty_like(x)
    gate_kernel[(triton.cdiv(x.numel(), 1024),)](x, scale, out, x.numel(), x.shape[-1], BLOCK=1024)
    return out
