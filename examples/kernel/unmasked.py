import torch
import triton
import triton.language as tl


@triton.jit
def add_kernel(a_ptr, b_ptr, out_ptr, rows, cols, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    col = tl.arange(0, BLOCK)
    a = tl.load(a_ptr + row * cols + col, mask=col < cols)
    b = tl.load(b_ptr + col * rows + row)
    tl.store(out_ptr + row * cols + col, a + b, mask=col < cols)


def add_transposed(a, b):
    rows, cols = a.shape
    out = torch.empty_like(a)
    add_kernel[(rows,)](a, b, out, rows, cols, BLOCK=triton.next_power_of_2(cols))
    return out
