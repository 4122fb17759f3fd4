"""Rewrites operators that Inductor would leave to a library into ones that it turns into Triton."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch._inductor import lowering
from torch._inductor.decomposition import decompositions
from torch._inductor.utils import pad_listlike

aten = torch.ops.aten

# Inductor's limits: it sorts at most this many elements, and unrolls windows up to this size.
_LONGEST_SORT = 512
_LARGEST_UNROLLED_WINDOW = 25

_OURS: dict[Any, Callable[..., Any]] = {}


def _rewrites(*operators: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(rewrite: Callable[..., Any]) -> Callable[..., Any]:
        _OURS.update(dict.fromkeys(operators, rewrite))
        return rewrite

    return register


def _fixed(x: Tensor, rank: int) -> list[int]:
    """The last sizes of `x`, which can no longer vary: the rewrite depends on their values."""
    return [int(extent) for extent in x.shape[-rank:]]


def _sorts(x: Tensor, dim: int) -> bool:
    """Whether Inductor can sort this axis. Its size can then no longer vary."""
    return x.dim() > 0 and int(x.shape[dim]) <= _LONGEST_SORT


def _scaled_sum(term: Tensor, product: Tensor, beta: float, alpha: float) -> Tensor:
    product = product if alpha == 1 else product * alpha
    return product if beta == 0 else product + (term if beta == 1 else term * beta)


@_rewrites(aten.addmm.default, aten.baddbmm.default)
def _add_product(term: Tensor, a: Tensor, b: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    return _scaled_sum(term, a.mm(b) if a.dim() == 2 else a.bmm(b), beta, alpha)


@_rewrites(aten.addbmm.default)
def _add_summed_products(term: Tensor, a: Tensor, b: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    return _scaled_sum(term, a.bmm(b).sum(0), beta, alpha)


@_rewrites(aten._trilinear.default)
def _trilinear(*args: Any) -> Any:
    factors = [functools.reduce(Tensor.unsqueeze, sorted(dims), x) for x, dims in zip(args[:3], args[3:6], strict=True)]
    return aten.sum(factors[0] * factors[1] * factors[2], args[6])


@_rewrites(aten._cdist_forward.default)
def _distances(a: Tensor, b: Tensor, p: float, mode: int | None) -> Any:
    return torch.linalg.vector_norm(a.unsqueeze(-2) - b.unsqueeze(-3), p, dim=-1)


def _windows(x: Tensor, starts: Sequence[Tensor], ends: Sequence[Tensor], widths: Sequence[int], fill: float) -> Any:
    """The windows over the last dimensions of `x`, as [..., *outputs, *widths], with `fill` outside them or `x`."""
    rank = len(widths)
    positions, inside = [], []
    for dim, (start, end, width) in enumerate(zip(starts, ends, widths, strict=True)):
        shape = [1] * (2 * rank)
        shape[dim], shape[rank + dim] = len(start), width
        position = start[:, None] + torch.arange(width, device=x.device)
        positions.append(position.view(shape))
        inside.append(((position >= 0) & (position < end.clamp(max=x.shape[dim - rank])[:, None])).view(shape))
    leading = x.shape[:-rank]
    mask = functools.reduce(torch.logical_and, inside).expand(*leading, *[-1] * (2 * rank))
    return aten._unsafe_masked_index(x, mask, [*[None] * len(leading), *positions], fill)


def _outer_product(vectors: Sequence[Tensor]) -> Tensor:
    return functools.reduce(lambda product, vector: product.unsqueeze(-1) * vector, vectors)


def _adaptive_bounds(x: Tensor, sizes: Sequence[int]) -> tuple[list[Tensor], list[Tensor], list[int]]:
    starts, ends, widths = [], [], []
    for size, extent in zip(map(int, sizes), _fixed(x, len(sizes)), strict=True):
        out = torch.arange(size, device=x.device)
        starts.append(out * extent // size)
        ends.append((out * extent + (extent + size - 1)) // size)
        widths.append(max(-(-(i + 1) * extent // size) - i * extent // size for i in range(size)))
    return starts, ends, widths


@_rewrites(aten._adaptive_avg_pool2d.default, aten._adaptive_avg_pool3d.default, aten.adaptive_avg_pool3d.default)
def _adaptive_average(x: Tensor, sizes: Sequence[int]) -> Any:
    rank = len(sizes)
    extents, sizes = _fixed(x, rank), [int(size) for size in sizes]
    if all(extent % size == 0 for extent, size in zip(extents, sizes, strict=True)):
        pool = aten.avg_pool2d if rank == 2 else aten.avg_pool3d
        return pool(x, [extent // size for extent, size in zip(extents, sizes, strict=True)])
    starts, ends, widths = _adaptive_bounds(x, sizes)
    counts = _outer_product([end - start for start, end in zip(starts, ends, strict=True)])
    return _windows(x, starts, ends, widths, 0.0).sum(list(range(-rank, 0))) / counts


@_rewrites(aten.adaptive_max_pool2d.default, aten.adaptive_max_pool3d.default)
def _adaptive_maximum(x: Tensor, sizes: Sequence[int]) -> tuple[Tensor, Tensor]:
    rank = len(sizes)
    starts, ends, widths = _adaptive_bounds(x, sizes)
    windows = _windows(x, starts, ends, widths, -math.inf)
    best = windows.flatten(-rank).argmax(-1)
    index = torch.zeros_like(best)
    for dim, start in enumerate(starts):
        offset = best // math.prod(widths[dim + 1 :]) % widths[dim]
        index = index * x.shape[dim - rank] + start.view(-1, *[1] * (rank - dim - 1)) + offset
    return windows.amax(list(range(-rank, 0))), index


def _wide_average(
    rank: int,
    x: Tensor,
    widths: Sequence[int],
    strides: Sequence[int] = (),
    paddings: Sequence[int] = (0,),
    ceil_mode: bool = False,
    count_padding: bool = True,
    divisor: int | None = None,
) -> Any:
    widths, strides, paddings = ([*map(int, pad_listlike(v, rank))] for v in (widths, strides or widths, paddings))
    if math.prod(widths) <= _LARGEST_UNROLLED_WINDOW or widths == strides:
        return NotImplemented
    starts, ends, counts = [], [], []
    for extent, width, stride, padding in zip(_fixed(x, rank), widths, strides, paddings, strict=True):
        size = (extent + 2 * padding - width + (stride - 1) * ceil_mode) // stride + 1
        size -= (size - 1) * stride >= extent + padding  # A window may not start in the right padding.
        starts.append(torch.arange(size, device=x.device) * stride - padding)
        ends.append((starts[-1] + width).clamp(max=extent + padding))
        counts.append(ends[-1] - starts[-1] if count_padding else ends[-1].clamp(max=extent) - starts[-1].clamp(min=0))
    return _windows(x, starts, ends, widths, 0.0).sum(list(range(-rank, 0))) / (divisor or _outer_product(counts))


_OURS[aten.avg_pool2d.default] = functools.partial(_wide_average, 2)
_OURS[aten.avg_pool3d.default] = functools.partial(_wide_average, 3)


def _triangle(distance: Tensor) -> Tensor:
    return (1 - distance).clamp(min=0)


def _cubic(distance: Tensor) -> Tensor:
    """Keys' kernel with a = -0.5."""
    near = (1.5 * distance - 2.5) * distance * distance + 1
    far = ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
    return torch.where(distance < 1, near, torch.where(distance < 2, far, 0.0))


def _antialiased(
    kernel: Callable[[Tensor], Tensor], x: Tensor, sizes: Sequence[int], align_corners: bool, *factors: float | None
) -> Any:
    """Resizes each axis by a product with a matrix of filter weights."""
    if align_corners or not x.is_floating_point():
        return NotImplemented
    for size, factor in zip(sizes, [*factors, None, None], strict=False):
        x = x.transpose(-1, -2)
        extent, size = int(x.shape[-1]), int(size)
        scale = 1 / factor if factor and size != extent else extent / size
        centres = (torch.arange(size, device=x.device) + 0.5) * scale
        weights = kernel((torch.arange(extent, device=x.device)[:, None] + 0.5 - centres).abs() / max(scale, 1))
        x = x.reshape(-1, extent).mm((weights / weights.sum(0)).to(x.dtype)).view(*x.shape[:-1], size)
    return x


_OURS[aten._upsample_bilinear2d_aa.default] = functools.partial(_antialiased, _triangle)
_OURS[aten._upsample_bicubic2d_aa.default] = functools.partial(_antialiased, _cubic)


@_rewrites(aten.polar.default)
def _polar(length: Tensor, angle: Tensor) -> Tensor:
    return torch.view_as_complex(torch.stack([length * angle.cos(), length * angle.sin()], -1))


@_rewrites(aten.mul.Tensor)
def _complex_product(a: Any, b: Any) -> Any:
    """Rotary position embeddings are often written this way."""
    if not all(isinstance(x, Tensor) and x.dtype == torch.complex64 and not x.is_conj() for x in (a, b)):
        return NotImplemented
    (a_real, a_imag), (b_real, b_imag) = (torch.view_as_real(x).unbind(-1) for x in (a, b))
    return torch.view_as_complex(
        torch.stack([a_real * b_real - a_imag * b_imag, a_real * b_imag + a_imag * b_real], -1)
    )


@_rewrites(aten.sort.default, aten.sort.stable)
def _sort(x: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = None) -> Any:
    """Only fixes the size of the sorted axis, without which Inductor would call a library."""
    _sorts(x, dim)
    return NotImplemented


@_rewrites(aten.topk.default)
def _top(x: Tensor, k: int, dim: int = -1, largest: bool = True, ordered: bool = True) -> Any:
    if not _sorts(x, dim):
        return NotImplemented
    return tuple(part.narrow(dim, 0, k) for part in x.sort(dim=dim, descending=largest, stable=True))


@_rewrites(aten.kthvalue.default)
def _kth(x: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Any:
    if not _sorts(x, dim):
        return NotImplemented
    return tuple(p.narrow(dim, k - 1, 1) if keepdim else p.select(dim, k - 1) for p in x.sort(dim=dim, stable=True))


@_rewrites(aten.median.dim)
def _median(x: Tensor, dim: int, keepdim: bool = False) -> Any:
    if not _sorts(x, dim):
        return NotImplemented
    values, indices = x.sort(dim=dim, stable=True)
    has_nan = values.select(dim, -1).isnan()  # NaN sorts last, and is the median of whatever holds it.
    parts = [torch.where(has_nan, p.select(dim, -1), p.select(dim, (x.shape[dim] - 1) // 2)) for p in (values, indices)]
    return tuple(part.unsqueeze(dim) if keepdim else part for part in parts)


@_rewrites(aten.embedding_renorm.default)
def _renormalise_rows(table: Tensor, indices: Tensor, max_norm: float, p: float) -> Tensor:
    named = (torch.arange(len(table), device=table.device)[:, None] == indices.flatten()).any(1, keepdim=True)
    norms = torch.linalg.vector_norm(table, p, dim=1, keepdim=True)
    return torch.where(named & (norms > max_norm), table * (max_norm / (norms + 1e-7)), table)


@_rewrites(aten._embedding_bag.default, aten._embedding_bag_forward_only.default)
def _embedding_bag(
    table: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_by_frequency: bool = False,
    mode: int = 0,
    sparse: bool = False,
    weights: Tensor | None = None,
    has_last_offset: bool = False,
    padding_index: int = -1,
) -> tuple[Tensor, ...]:
    """Modes 0, 1 and 2 are sum, mean and max. Only the first result is used outside the backward pass."""
    bounds = offsets if has_last_offset else torch.cat([offsets, offsets.new_full((1,), len(indices))])
    position = torch.arange(len(indices), device=table.device)
    member = ((position >= bounds[:-1, None]) & (position < bounds[1:, None]) & (indices != padding_index))[..., None]
    rows = aten.embedding(table, indices)
    rows = rows if weights is None else rows * weights[:, None]
    if mode == 2:
        bags = torch.where(member.any(1), torch.where(member, rows, -math.inf).amax(1), 0.0)
    else:
        bags = torch.where(member, rows, 0.0).sum(1)
    return (bags / member.sum(1).clamp(min=1) if mode == 1 else bags), offsets, offsets, offsets


def all_decompositions() -> dict[Any, Callable[..., Any]]:
    """Ours, then Inductor's, then PyTorch's general ones for the operators that Inductor does not know."""
    unknown = {op: rewrite for op, rewrite in decomposition_table.items() if _needs_general_rewrite(op)}
    table = {**unknown, **decompositions, **_OURS}
    return {op: rewrite for op, rewrite in table.items() if op not in (aten.mm.default, aten.bmm.default)}


def _needs_general_rewrite(op: Any) -> bool:
    if not isinstance(op, torch._ops.OpOverload) or op in lowering.lowerings or "fft" in op.name():
        return False
    return torch.Tag.nondeterministic_seeded not in op.tags or "attention" in op.name()
