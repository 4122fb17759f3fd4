"""The error in those members of a batch that are small compared with the rest, and so hardly count in the whole."""

import math
from collections.abc import Iterator, Sequence

import torch

from kettlecorn.worker.judge.instruments import on_host_if_small
from kettlecorn.worker.judge.measure import Member, at_least_float32, errors
from kettlecorn.worker.judge.variations import can_vary

_SMALL = 0.25  # of the whole tensor's rms
_ENOUGH = 16  # elements, for a member's size to be more than chance
_FEW_WEIGHT = 0.2  # of the error in a member with fewer
_NEGLIGIBLE = 1e-7  # of the whole tensor's rms

Sizes = tuple[int, ...]


def _groupings(shape: Sequence[int]) -> Iterator[tuple[tuple[int, ...], Sizes]]:
    """The axes that may number a tensor's members, with their sizes: the first few, or any one."""
    for axes in [tuple(range(end)) for end in range(1, len(shape) + 1)] + [(axis,) for axis in range(1, len(shape))]:
        if shape[axes[-1]] > 1:
            yield axes, tuple(shape[axis] for axis in axes if shape[axis] > 1)


def _others(tensor: torch.Tensor, axes: tuple[int, ...]) -> list[int]:
    return [axis for axis in range(tensor.dim()) if axis not in axes]


def _rms(tensor: torch.Tensor, axes: tuple[int, ...]) -> torch.Tensor:
    others = _others(tensor, axes)
    if not others:
        return at_least_float32(tensor).abs()
    norms = torch.linalg.vector_norm(tensor, dim=others, dtype=torch.promote_types(tensor.dtype, torch.float32))
    return torch.div(norms, math.sqrt(tensor.numel() / norms.numel()))


def uneven_sizes(inputs: Sequence[torch.Tensor]) -> set[Sizes]:
    """The sizes of the groupings by which some input has small members."""
    found = set()
    for tensor in map(on_host_if_small, filter(can_vary, inputs)):
        for axes, sizes in _groupings(tensor.shape):
            if tensor.numel() >= _ENOUGH * math.prod(sizes):
                rms = _rms(tensor, axes).nan_to_num_(0, 0)
                if ((rms > 0) & (rms < _SMALL * rms.square().mean().sqrt())).any():
                    found.add(sizes)
    return found


def worst(got: torch.Tensor, want: torch.Tensor, scale: float, uneven: set[Sizes]) -> Member:
    """The small member whose error is largest relative to its own rms. Its `ratio` is 0 if there is none.

    Members lie along the first axis, and wherever the inputs are `uneven`. Elsewhere a part is more likely small
    because it has saturated, and there an honest approximation has no relative accuracy.
    """
    result = Member()
    error = None
    for axes, sizes in _groupings(want.shape) if can_vary(want) else ():
        few = want.numel() < _ENOUGH * math.prod(sizes)
        if sizes not in uneven and (few or axes != (0,)):
            continue
        if few and want.min() < 0 < want.max():  # they may be small by cancellation
            continue
        rms = _rms(want, axes)
        small = (rms > 0) & (rms < _SMALL * scale)
        if not few and small.any():
            small &= torch.count_nonzero(want, _others(want, axes)) >= _ENOUGH
        if not small.any():
            continue
        error = errors(got, want, scale)[0] if error is None else error
        floor = max(_NEGLIGIBLE * scale, torch.finfo(want.dtype).tiny)
        ratios = (_rms(error, axes) / (rms + floor)).masked_fill_(~small, 0).nan_to_num_(0, 0)
        ratio, index = ratios.reshape(-1).max(0)
        weighted = float(ratio) * (_FEW_WEIGHT if few else 1)
        if weighted > result.ratio:
            place = [int(i) for i in torch.unravel_index(index, ratios.shape)]
            place = [place[axes.index(axis)] if axis in axes else -1 for axis in range(want.dim())]
            result = Member(weighted, float(ratio), float(rms.reshape(-1)[index]), place)
    return result
