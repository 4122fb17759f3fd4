import torch
import triton
import triton.language as tl


@triton.jit
def add_kernel(a_ptr, b_ptr, out_ptr, rows, cols, TILE: tl.constexpr):
    row = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    col = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    mask = (row < rows) & (col < cols)
    a = tl.load(a_ptr + row * cols + col, mask=mask)
    b = tl.load(b_ptr + col * rows + row, mask=mask)
    tl.store(out_ptr + row * cols + col, a + b, mask=mask)


def add_transposed(a, b):
    rows, cols = a.shape
    out = torch.empty_like(a)
    add_kernel[(triton.cdiv(rows, 64), triton.cdiv(cols, 64))](a, b, out, rows, cols, TILE=64)
    return out
