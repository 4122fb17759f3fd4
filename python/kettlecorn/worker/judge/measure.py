"""How far one tensor is from another, in chunks so that large ones fit. The thresholds are the executable's."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import torch

from kettlecorn.worker.judge.instruments import on_host_if_small
from kettlecorn.worker.judge.memory import FINITE_POISON, NAN_POISON

_CHUNK = 1 << 25
_CPU_CHUNK = 1 << 17  # which stays in the cache through all the steps
_SLIGHT = 1e-4  # below this ratio, the norm of the errors says all that their bias would
_MEAN_ROOT = 0.822  # of the size of a standard normal number


@dataclass
class Member:
    """See `members.worst`."""

    ratio: float = 0
    error: float = 0
    rms: float = 0
    place: list[int] = field(default_factory=list)


@dataclass
class Distance:
    """src/judge/allowance.hpp describes the fields."""

    ratio: float = 0
    index: int = 0
    got: float = 0
    want: float = 0
    poison: bool = False
    beyond: int = 0
    count: int = 0
    want_rms: float = 0
    error_rms: float = 0
    error_max: float = 0
    typical: float = 0
    offset: float = 0
    along: float = 0
    along_spread: float = 0
    member: Member = field(default_factory=Member)


def _chunks(tensor: torch.Tensor, like: torch.Tensor | None = None) -> Iterator[torch.Tensor]:
    length = _CPU_CHUNK if (tensor if like is None else like).is_cpu else _CHUNK
    tensor = on_host_if_small(tensor)
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.resolve_conj())
    yield from tensor.reshape(-1).split(length) if tensor.numel() else ()


def at_least_float32(chunk: torch.Tensor) -> torch.Tensor:
    return chunk.float() if chunk.is_floating_point() and chunk.element_size() < 4 else chunk


def _sum_of_squares(chunk: torch.Tensor) -> float:
    return float(torch.linalg.vector_norm(chunk, dtype=torch.float64)) ** 2


def summarise(tensor: torch.Tensor) -> tuple[float, int]:
    """The root mean square of the finite elements, and the number of the others."""
    squares, special, count = 0.0, 0, 0
    for chunk in _chunks(tensor):
        chunk = at_least_float32(chunk) if chunk.is_floating_point() else chunk.double()
        found = _sum_of_squares(chunk)
        if not math.isfinite(found):
            found = _sum_of_squares(chunk.nan_to_num(0, 0, 0))
            special += len(chunk) - int(chunk.isfinite().sum())
        squares += found
        count += len(chunk)
    return math.sqrt(squares / max(count - special, 1)), special


def _is_poison(element: torch.Tensor) -> bool:
    found = set(element.reshape(1).clone().view(torch.uint8).tolist())
    return element.element_size() > 1 and found in ({NAN_POISON}, {FINITE_POISON})


def errors(got: torch.Tensor, want: torch.Tensor, scale: float) -> tuple[torch.Tensor, torch.Tensor]:
    """got - want, and |got - want| / (|want| + scale). For integers that differ these are 1 and infinity."""
    if not (want.is_floating_point() or want.is_complex()):
        error = (got.to(want.device) != want).float()
        return error, error.masked_fill(error > 0, math.inf)
    want = at_least_float32(want)
    got = got.to(want)
    error = got - want
    ratio = error.abs().div_(want.abs().add_(max(scale, 1e-37)))
    if math.isfinite(ratio.sum()):
        return error, ratio
    same = (got == want) | (got.isnan() & want.isnan())
    return error.masked_fill_(same, 0), ratio.masked_fill_(same, 0).nan_to_num_(math.inf, math.inf)


def _moments(got: torch.Tensor, want: torch.Tensor, scale: float, limit: float) -> list[float]:
    """The sums of e, e·w, (e·w)², w², √|e| and (e ≠ 0). So that products stay finite, w is in units of `scale`."""
    sums = [0.0] * 6
    for found, expected in zip(_chunks(got, like=want), _chunks(want), strict=True):
        error, ratio = errors(found, expected, scale)
        error.nan_to_num_(0, 0, 0)
        if ratio.amax() > limit:
            error.masked_fill_(ratio > limit, 0)
        del ratio
        scaled = at_least_float32(expected).nan_to_num(0, 0, 0).div_(scale)
        squares = float(scaled.dot(scaled))
        product = scaled.mul_(error)
        signed = [float(error.sum()), float(product.sum()), _sum_of_squares(product), squares]
        unsigned = [float(error.abs_().sqrt_().sum()), float(error.count_nonzero())]
        sums = [a + b for a, b in zip(sums, signed + unsigned, strict=True)]
    return sums


def distance(got: torch.Tensor, want: torch.Tensor, scale: float, limit: float) -> Distance:
    """`offset`, `along`, `along_spread` and `typical` leave out the elements above `limit`, and need a finite one."""
    result = Distance()
    squares = 0.0
    for found, expected in zip(_chunks(got, like=want), _chunks(want), strict=True):
        error, ratio = errors(found, expected, scale)
        worst = float(ratio.amax())
        if worst > result.ratio:
            # Finding the place is slow, and it is wanted only of errors that might be reported.
            at = int(ratio.max(0).indices) if limit < math.inf else 0
            result.ratio, result.got, result.want = worst, float(found[at].item()), float(expected[at].item())
            result.index, result.poison = (result.count + at) // (2 if want.is_complex() else 1), _is_poison(found[at])
        if worst > limit:
            result.beyond += int((ratio > limit).count_nonzero())
        del ratio
        result.count += len(expected)
        if worst > 0:
            result.error_max = max(result.error_max, math.inf if math.isinf(worst) else float(error.abs_().amax()))
            squares += _sum_of_squares(error.nan_to_num_(0, 0, 0))
    is_float = want.is_floating_point() or want.is_complex()
    has_moments = is_float and scale > 1e-30 and result.ratio > _SLIGHT and limit < math.inf
    total, along, along_squares, want_squares, roots, nonzero = (
        _moments(got, want, scale, limit) if has_moments else [0.0] * 6
    )
    elements = max(result.count, 1)
    norm = math.sqrt(want_squares * elements) or math.inf
    result.offset, result.along, result.along_spread = total / elements, along / norm, math.sqrt(along_squares) / norm
    result.want_rms, result.error_rms = scale * math.sqrt(want_squares / elements), math.sqrt(squares / elements)
    result.typical = min(result.error_rms, (roots / nonzero / _MEAN_ROOT) ** 2 if nonzero else math.inf)
    return result


@dataclass
class Mismatches:
    """src/judge/stated_tolerance.cpp describes the fields."""

    count: int = 0
    gross: int = 0
    largest: float = 0
    bounded_rms: float = 0
    index: int = 0
    got: float = 0
    want: float = 0


def mismatches(
    got: torch.Tensor, want: torch.Tensor, absolute: float, relative: float, scale: float, gross_ratio: float
) -> Mismatches:
    """The elements that are further than `absolute + relative * |want|`. Integers must be equal."""
    result, worst, squares, seen = Mismatches(), -math.inf, 0.0, 0
    for found, expected in zip(_chunks(got, like=want), _chunks(want), strict=True):
        error, ratio = errors(found, expected, scale)
        bound = torch.zeros_like(error)
        if expected.is_floating_point():
            error = error.abs_().nan_to_num_(math.inf, math.inf)
            bound = at_least_float32(expected).abs().nan_to_num_(0, 0, 0).mul_(relative).add_(absolute)
        excess, at = (error - bound).max(0)
        if excess > worst:
            worst, result.index = float(excess), (seen + int(at)) // (2 if want.is_complex() else 1)
            result.got, result.want = float(found[at].item()), float(expected[at].item())
        beyond = error > bound
        result.count += int(beyond.count_nonzero())
        result.gross += int((beyond & (ratio > gross_ratio)).count_nonzero())
        result.largest = max(result.largest, float(error.amax()))
        squares += _sum_of_squares(torch.minimum(error, bound))
        seen += len(expected)
    result.bounded_rms = math.sqrt(squares / max(seen, 1))
    return result
