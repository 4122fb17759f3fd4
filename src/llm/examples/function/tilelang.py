import tilelang
import tilelang.language as T
import torch


@tilelang.jit
def make_gate(rows, width, dtype, block=256):
    @T.prim_func
    def kernel(
        x: T.Tensor((rows, width), dtype), scale: T.Tensor((width,), dtype), out: T.Tensor((rows, width), dtype)
    ):
        with T.Kernel(rows, T.ceildiv(width, block), threads=block) as (row, part):
            for lane in T.Parallel(block):
                column = part * block + lane
                if column < width:
                    out[row, column] = scale[column] / (1 + T.exp(-T.cast(x[row, column], "float32")))

    return kernel


def gate(x, scale):
    x = x.contiguous()
    out = torch.empty_like(x)
    make_gate(*x.shape, str(x.dtype).removeprefix("torch."))(x, scale, out)
    return out
