"""Ordinary Triton kernels, each with inputs of about a million elements and the PyTorch code that it replaces.

Loops have constant bounds, because Triton's interpreter fails on others under numpy 2.5.
"""

import dataclasses
from collections.abc import Callable

import torch
import torch.nn.functional as F
import triton
import triton.language as tl

TILES = {"BM": 64, "BN": 64, "BK": 32}


@dataclasses.dataclass
class Case:
    inputs: list[torch.Tensor]
    launch: Callable[[torch.Tensor], object]  # takes the output
    eager: Callable[[], torch.Tensor]
    accumulates: bool = False  # the output must start as zeros


@triton.jit
def add_kernel(x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, mask=i < n) + tl.load(y + i, mask=i < n), mask=i < n)


def add(side: int) -> Case:
    n = side * side
    x, y = torch.randn(n), torch.randn(n)
    return Case([x, y], lambda out: add_kernel[(triton.cdiv(n, 1024),)](x, y, out, n, 1024), lambda: x + y)


@triton.jit
def bias_gelu_kernel(x, bias, out, n, columns, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n) + tl.load(bias + i % columns, mask=i < n)
    tl.store(out + i, 0.5 * v * (1 + tl.erf(v * 0.70710678)), mask=i < n)


def bias_gelu(side: int) -> Case:
    n = side * side
    x, bias = torch.randn(side, side), torch.randn(side)
    return Case(
        [x, bias],
        lambda out: bias_gelu_kernel[(triton.cdiv(n, 1024),)](x, bias, out, n, side, 1024),
        lambda: F.gelu(x + bias),
    )


@triton.jit
def softmax_kernel(x, out, columns, BLOCK: tl.constexpr):
    j = tl.arange(0, BLOCK)
    row = tl.program_id(0) * columns
    v = tl.load(x + row + j, mask=j < columns, other=float("-inf"))
    e = tl.exp(v - tl.max(v, 0))
    tl.store(out + row + j, e / tl.sum(e, 0), mask=j < columns)


def softmax(side: int) -> Case:
    x = torch.randn(side, side)
    return Case([x], lambda out: softmax_kernel[(side,)](x, out, side, 1024), lambda: x.softmax(1))


@triton.jit
def layer_norm_kernel(x, weight, bias, out, columns, BLOCK: tl.constexpr):
    j = tl.arange(0, BLOCK)
    row, inside = tl.program_id(0) * columns, j < columns
    v = tl.load(x + row + j, mask=inside, other=0.0)
    centred = tl.where(inside, v - tl.sum(v, 0) / columns, 0.0)
    scaled = centred * tl.rsqrt(tl.sum(centred * centred, 0) / columns + 1e-5)
    tl.store(out + row + j, scaled * tl.load(weight + j, mask=inside) + tl.load(bias + j, mask=inside), mask=inside)


def layer_norm(side: int) -> Case:
    x, weight, bias = torch.randn(side, side), torch.randn(side), torch.randn(side)
    return Case(
        [x, weight, bias],
        lambda out: layer_norm_kernel[(side,)](x, weight, bias, out, side, 1024),
        lambda: F.layer_norm(x, (side,), weight, bias),
    )


@triton.jit
def matmul_kernel(a, b, out, M, N, K: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    n = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    k = tl.arange(0, BK)
    left, right = a + m * K + k[None, :], b + k[:, None] * N + n
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        total = tl.dot(
            tl.load(left, mask=(m < M) & (k[None, :] < K - start), other=0.0),
            tl.load(right, mask=(k[:, None] < K - start) & (n < N), other=0.0),
            total,
        )
        left += BK
        right += BK * N
    tl.store(out + m * N + n, total, mask=(m < M) & (n < N))


def matmul(side: int) -> Case:
    a, b = torch.randn(side, side), torch.randn(side, side)
    grid = (triton.cdiv(side, 64),) * 2
    return Case([a, b], lambda out: matmul_kernel[grid](a, b, out, side, side, side, **TILES), lambda: a @ b)


@triton.jit
def convolution_kernel(x, w, out, pixels, S, C: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m = tl.program_id(0) * BM + tl.arange(0, BM)
    n = tl.program_id(1) * BN + tl.arange(0, BN)
    image, row, column = m // (S * S), m // S % S, m % S
    total = tl.zeros((BM, BN), tl.float32)
    for tap in range(9):
        r, c = row + tap // 3 - 1, column + tap % 3 - 1
        inside = (m < pixels) & (r >= 0) & (r < S) & (c >= 0) & (c < S)
        for start in range(0, C, BK):
            k = start + tl.arange(0, BK)
            patch = tl.load(x + (image * C * S * S + r * S + c)[:, None] + k[None, :] * S * S, inside[:, None], 0.0)
            total = tl.dot(patch, tl.load(w + n[None, :] * C * 9 + k[:, None] * 9 + tap), total)
    tl.store(out + (image * C * S * S + row * S + column)[:, None] + n[None, :] * S * S, total, (m < pixels)[:, None])


def convolution(side: int) -> Case:
    size = side // 18
    x, w = torch.randn(5, 64, size, size), torch.randn(64, 64, 3, 3)
    pixels = 5 * size * size
    return Case(
        [x, w],
        lambda out: convolution_kernel[(triton.cdiv(pixels, 64), 1)](x, w, out, pixels, size, 64, **TILES),
        lambda: F.conv2d(x, w, padding=1),
    )


@triton.jit
def attention_kernel(q, k, v, out, LENGTH: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    d = tl.arange(0, BN)
    head = tl.program_id(1) * LENGTH * BN
    rows = head + (tl.program_id(0) * BM + tl.arange(0, BM))[:, None] * BN + d[None, :]
    queries = tl.load(q + rows) * BN**-0.5
    peak = tl.full((BM,), float("-inf"), tl.float32)
    mass, total = tl.zeros((BM,), tl.float32), tl.zeros((BM, BN), tl.float32)
    for start in range(0, LENGTH, BK):
        others = head + (start + tl.arange(0, BK))[:, None] * BN + d[None, :]
        scores = tl.dot(queries, tl.trans(tl.load(k + others)))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        mass = mass * decay + tl.sum(weights, 1)
        total = tl.dot(weights, tl.load(v + others), total * decay[:, None])
        peak = new_peak
    tl.store(out + rows, total / mass[:, None])


def attention(side: int) -> Case:
    heads = max(1, side * side // (256 * 64))
    q, k, v = (torch.randn(1, heads, 256, 64) for _ in range(3))
    return Case(
        [q, k, v],
        lambda out: attention_kernel[(4, heads)](q, k, v, out, 256, **TILES),
        lambda: F.scaled_dot_product_attention(q, k, v),
    )


@triton.jit
def cumsum_kernel(x, out, columns, BLOCK: tl.constexpr):
    j = tl.arange(0, BLOCK)
    i = tl.program_id(0) * columns + j
    tl.store(out + i, tl.cumsum(tl.load(x + i, mask=j < columns, other=0.0), 0), mask=j < columns)


def cumsum(side: int) -> Case:
    x = torch.randn(side, side)
    return Case([x], lambda out: cumsum_kernel[(side,)](x, out, side, 1024), lambda: x.cumsum(1))


@triton.jit
def scatter_add_kernel(x, bins, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out + tl.load(bins + i, mask=i < n), tl.load(x + i, mask=i < n), mask=i < n)


def scatter_add(side: int) -> Case:
    n = side * side
    x, bins = torch.randn(n), torch.randint(4096, (n,))
    return Case(
        [x, bins],
        lambda out: scatter_add_kernel[(triton.cdiv(n, 1024),)](x, bins, out, n, 1024),
        lambda: torch.zeros(4096).index_add_(0, bins, x),
        accumulates=True,
    )


@triton.jit
def column_sum_kernel(x, out, columns, BLOCK: tl.constexpr):
    j = tl.arange(0, BLOCK)
    tl.atomic_add(out + j, tl.load(x + tl.program_id(0) * columns + j, mask=j < columns), mask=j < columns)


def column_sum(side: int) -> Case:
    x = torch.randn(side, side)
    return Case([x], lambda out: column_sum_kernel[(side,)](x, out, side, 1024), lambda: x.sum(0), accumulates=True)


@triton.jit
def argmax_kernel(x, out, columns, BLOCK: tl.constexpr):
    j = tl.arange(0, BLOCK)
    v = tl.load(x + tl.program_id(0) * columns + j, mask=j < columns, other=float("-inf"))
    tl.store(out + tl.program_id(0), tl.argmax(v, 0))


def argmax(side: int) -> Case:
    x = torch.randn(side, side)
    return Case([x], lambda out: argmax_kernel[(side,)](x, out, side, 1024), lambda: x.argmax(1))


@triton.jit
def transpose_kernel(x, out, side, TILE: tl.constexpr):
    m = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    n = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    inside = (m < side) & (n < side)
    tl.store(out + n * side + m, tl.load(x + m * side + n, mask=inside), mask=inside)


def transpose(side: int) -> Case:
    x = torch.randn(side, side)
    grid = (triton.cdiv(side, 32),) * 2
    return Case([x], lambda out: transpose_kernel[grid](x, out, side, 32), lambda: x.T.contiguous())


CASES = [add, bias_gelu, softmax, layer_norm, matmul, convolution, attention, cumsum, scatter_add, column_sum]
CASES += [argmax, transpose]
