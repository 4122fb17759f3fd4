"""Facts about the shape of a wrong output's errors. The executable chooses among them, and words them."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

import torch

from kettlecorn.worker.judge.measure import errors

_PART = 1 << 24  # elements that are looked at together
_LISTED = 4096  # indices of one axis
_LEAST_GROUP = 8  # elements that must share a fitted number
_LEAST_ELEMENTS = 8


@dataclass
class Axis:
    indices: list[int]
    last: int


@dataclass
class Guess:
    kind: Literal["factor", "offset", "transposed", "shifted", "misread"]
    residual: float = 1
    value: float = 0
    axis: int = -1
    other: int = -1
    varies: bool = False
    name: str = ""


@dataclass
class ErrorPattern:
    """src/judge/error_pattern.hpp describes the fields, and those of its parts."""

    count: int = 0
    zeros: int = 0
    axes: list[Axis] = field(default_factory=list)
    guesses: list[Guess] = field(default_factory=list)


def _rows(tensor: torch.Tensor) -> int:
    return max(1, _PART * len(tensor) // tensor.numel())


def find(got: torch.Tensor, want: torch.Tensor, scale: float, limit: float, index: int) -> ErrorPattern:
    """`index` is that of the worst element."""
    flags = [torch.zeros(size, dtype=torch.bool, device=want.device) for size in want.shape]
    count = zeros = 0
    step = _rows(want)
    for start in range(0, len(want), step):
        part = slice(start, start + step)
        wrong = errors(got[part], want[part], scale)[1] > limit
        count += int(wrong.count_nonzero())
        zeros += int((wrong & (got[part] == 0).to(wrong.device)).count_nonzero())
        for axis, flag in enumerate(flags):
            others = [other for other in range(want.dim()) if other != axis]
            flag[slice(None) if axis else part] |= wrong.any(others) if others else wrong
    axes = []
    for flag in flags if count else []:
        listed = flag.split(_PART)
        first = next(i for i, piece in enumerate(listed) if piece.any())
        last = next(i for i in reversed(range(len(listed))) if listed[i].any())
        indices = (listed[first].nonzero()[:_LISTED, 0] + first * _PART).tolist()
        axes.append(Axis(indices, int(listed[last].nonzero()[-1]) + last * _PART))
    return ErrorPattern(count, zeros, axes, _scored_guesses(got, want, index))


def _finite(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.double().nan_to_num(0, 0, 0)


def residual(got: torch.Tensor, guess: torch.Tensor, want: torch.Tensor) -> float:
    """The share of the error that is left if `guess` is taken for the right answer."""
    got = _finite(got.to(want.device))
    return float((got - _finite(guess)).abs().sum() / (got - _finite(want)).abs().sum())


def _guesses(got: torch.Tensor, want: torch.Tensor) -> Iterator[tuple[Guess, torch.Tensor]]:
    """What a common mistake would have made of the right answer."""
    everything = list(range(want.dim()))
    long = [axis for axis in everything if want.shape[axis] > 1]

    def fits(summed: list[int], axis: int = -1, varies: bool = False) -> Iterator[tuple[Guess, torch.Tensor]]:
        factor = ((got * want).sum(summed, keepdim=True) / want.square().sum(summed, keepdim=True)).nan_to_num_(1)
        offset = (got - want).mean(summed, keepdim=True)
        yield Guess("factor", value=float(factor.mean()), axis=axis, varies=varies), want * factor
        yield Guess("offset", value=float(offset.mean()), axis=axis, varies=varies), want + offset

    yield from fits(everything)
    for first, second in itertools.combinations(long, 2):
        swapped = want.transpose(first, second)
        yield Guess("transposed", axis=first, other=second), swapped.reshape(want.shape)
    for axis, step in itertools.product(long, (1, -1)):
        if want.shape[axis] >= _LEAST_ELEMENTS:
            moved = want.roll(step, axis)
            edge = 0 if step > 0 else -1
            moved.select(axis, edge).copy_(got.select(axis, edge))
            yield Guess("shifted", axis=axis, value=step), moved
    for axis in long if len(long) > 1 else []:
        if want.numel() >= _LEAST_GROUP * want.shape[axis]:
            yield from fits([other for other in everything if other != axis], axis=axis, varies=True)
    for axis in long if len(long) > 2 else []:
        if want.shape[axis] >= _LEAST_GROUP:
            yield from fits([axis], axis=axis, varies=False)


def _scored_guesses(got: torch.Tensor, want: torch.Tensor, index: int) -> list[Guess]:
    """Each with its `residual`, simplest first. Of a large tensor, only the rows around element `index` are used."""
    if want.numel() < _LEAST_ELEMENTS or want.is_complex() or math.prod(want.shape[1:]) > _PART:
        return []
    step = _rows(want)
    start = index * len(want) // want.numel() // step * step
    got, want = got[start : start + step].to(want.device), want[start : start + step]
    if not torch.equal(got.double().isfinite(), want.double().isfinite()):
        return []
    got, want = _finite(got), _finite(want)
    return [replace(guess, residual=residual(got, values, want)) for guess, values in _guesses(got, want)]


def misread(matrix: torch.Tensor) -> torch.Tensor:
    """What a kernel sees that has the strides of the last two axes the wrong way round."""
    *batch, rows, columns = matrix.shape
    return matrix.reshape(*batch, columns, rows).mT.contiguous()
