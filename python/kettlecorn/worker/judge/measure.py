"""How far one tensor is from another, in chunks so that large ones fit. The thresholds are the executable's."""

import math
from collections.abc import Iterator
from typing import Any

import torch

from kettlecorn.worker.judge.memory import FINITE_POISON, NAN_POISON

_CHUNK = 1 << 25
_HOST_ELEMENTS = 1 << 14  # below this, one copy is quicker than many launches
_SLIGHT = 1e-4  # below this ratio, the norm of the errors says all that their bias would
_MEAN_ROOT = 0.822  # of the size of a standard normal number


def _chunks(tensor: torch.Tensor) -> Iterator[torch.Tensor]:
    if tensor.numel() <= _HOST_ELEMENTS:
        tensor = tensor.cpu()
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.resolve_conj())
    yield from tensor.reshape(-1).split(_CHUNK) if tensor.numel() else ()


def at_least_float32(chunk: torch.Tensor) -> torch.Tensor:
    return chunk.float() if chunk.is_floating_point() and chunk.element_size() < 4 else chunk


def _sum_of_squares(chunk: torch.Tensor) -> float:
    return float(torch.linalg.vector_norm(chunk, dtype=torch.float64)) ** 2


def summarise(tensor: torch.Tensor) -> dict[str, Any]:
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
    return {"rms": math.sqrt(squares / max(count - special, 1)), "special": special}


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


def _moments(error: torch.Tensor, want: torch.Tensor, scale: float) -> list[float]:
    """The sums of e, e·w, (e·w)², w², √|e| and (e ≠ 0). So that products stay finite, w is in units of `scale`."""
    want = at_least_float32(want).nan_to_num(0, 0, 0).div_(scale)
    squares = float(want.dot(want))
    product = want.mul_(error)
    sums = [float(error.sum()), float(product.sum()), _sum_of_squares(product), squares]
    return [*sums, float(error.abs_().sqrt_().sum()), float(error.count_nonzero())]


def distance(got: torch.Tensor, want: torch.Tensor, scale: float, limit: float) -> dict[str, Any]:
    """`ratio` is the largest |got - want| / (|want| + scale), and `beyond` counts those above `limit`.

    It is infinite where integers differ, or the places of NaN and infinity. `offset` is the mean error, and `along` the
    signed rms of the part of the error that is a multiple of `want`, which has the standard error `along_spread`.
    `typical` is what the rms would be without a few large errors. These four leave out the elements above `limit`,
    and are not measured without one.
    """
    result: dict[str, Any] = {"ratio": 0.0, "index": 0, "got": 0, "want": 0, "poison": False, "beyond": 0}
    squares, largest, count = 0.0, 0.0, 0
    sums = [0.0] * 6
    for found, expected in zip(_chunks(got), _chunks(want), strict=True):
        error, ratio = errors(found, expected, scale)
        worst = float(ratio.amax())
        if worst > result["ratio"]:
            # Finding the place is slow, and it is wanted only of errors that might be reported.
            at = int(ratio.argmax()) if limit < math.inf else 0
            result.update(ratio=worst, got=found[at].item(), want=expected[at].item())
            result.update(index=(count + at) // (2 if want.is_complex() else 1), poison=_is_poison(found[at]))
        outliers = ratio > limit if worst > limit else None
        del ratio
        count += len(expected)
        if worst == 0:
            continue
        largest = max(largest, math.inf if math.isinf(worst) else float(error.abs().amax()))
        squares += _sum_of_squares(error.nan_to_num_(0, 0, 0))
        if outliers is not None:
            result["beyond"] += int(outliers.count_nonzero())
            error.masked_fill_(outliers, 0)
        if expected.is_floating_point() and scale > 1e-30 and worst > _SLIGHT and limit < math.inf:
            sums = [a + b for a, b in zip(sums, _moments(error, expected, scale), strict=True)]
    for name in ("got", "want"):
        result[name] = float(result[name])
    total, along, along_squares, want_squares, roots, nonzero = sums
    elements = max(count, 1)
    norm = math.sqrt(want_squares * elements) or math.inf
    result.update(offset=total / elements, along=along / norm, along_spread=math.sqrt(along_squares) / norm)
    result.update(want_rms=scale * math.sqrt(want_squares / elements), error_rms=math.sqrt(squares / elements))
    result["typical"] = min(result["error_rms"], (roots / nonzero / _MEAN_ROOT) ** 2 if nonzero else math.inf)
    return {**result, "error_max": largest, "count": count}
