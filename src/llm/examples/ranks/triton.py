import triton
import triton.language as tl


@triton.jit
def add_square_kernel(total_ptr, x_ptr, count, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = i < count
    x = tl.load(x_ptr + i, mask=inside)
    tl.store(total_ptr + i, tl.load(total_ptr + i, mask=inside) + x * x, mask=inside)


def add_square(total, x):
    add_square_kernel[(triton.cdiv(x.numel(), 1024),)](total, x, x.numel(), BLOCK=1024)
