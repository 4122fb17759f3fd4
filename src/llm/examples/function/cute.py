import cutlass
import cutlass.cute as cute
import torch
from cutlass.cute.runtime import from_dlpack

THREADS = 256
compiled = {}


@cute.kernel
def gate_kernel(x: cute.Tensor, scale: cute.Tensor, out: cute.Tensor):
    row, part, _ = cute.arch.block_idx()
    column = part * THREADS + cute.arch.thread_idx()[0]
    if column < x.shape[1]:
        gated = scale[column].to(cutlass.Float32) / (1.0 + cute.exp(-x[row, column].to(cutlass.Float32)))
        out[row, column] = gated.to(out.element_type)


@cute.jit
def launch(x: cute.Tensor, scale: cute.Tensor, out: cute.Tensor):
    gate_kernel(x, scale, out).launch(grid=(x.shape[0], cute.ceil_div(x.shape[1], THREADS), 1), block=(THREADS, 1, 1))


def gate(x, scale):
    x = x.contiguous()
    out = torch.empty_like(x)
    tensors = [from_dlpack(tensor) for tensor in (x, scale, out)]
    key = x.shape, x.dtype
    if key not in compiled:
        compiled[key] = cute.compile(launch, *tensors)
    compiled[key](*tensors)
    return out
