"""The random inputs of a definition, drawn as its suite draws them."""

import math
import re
from collections.abc import Callable, Sequence

import torch

_INTEGER_LIMIT = 1024
_FP4_STEPS = (0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5.0)  # between the sizes that it has: 0, 0.5, 1, 1.5, 2, 3, 4 and 6

Shape = Sequence[int]


def _fp4(shape: Shape) -> torch.Tensor:
    """Two to a byte, so the last axis is halved."""
    drawn = torch.randn(shape)
    codes = (torch.bucketize(drawn.abs(), torch.tensor(_FP4_STEPS)) + 8 * (drawn < 0)).to(torch.uint8)
    return (codes[..., 0::2] + 16 * codes[..., 1::2]).view(torch.float4_e2m1fn_x2)


def plain(shape: Shape, dtype: torch.dtype) -> torch.Tensor:
    if dtype == torch.float4_e2m1fn_x2:
        return _fp4(shape)
    if dtype.is_floating_point:
        drawn = torch.randn(shape)
        return (drawn.clamp_(-2, 2) if dtype.itemsize == 1 else drawn).to(dtype)
    if dtype == torch.bool:
        return torch.randint(2, shape, dtype=dtype)
    limits = torch.iinfo(dtype)
    return torch.randint(max(limits.min, -_INTEGER_LIMIT), min(limits.max + 1, _INTEGER_LIMIT), shape, dtype=dtype)


def probabilities(shape: Shape) -> torch.Tensor:
    return torch.randn(shape).softmax(-1)


def _angles(shape: Shape) -> torch.Tensor:
    return torch.randn(shape).clamp_(-math.pi, math.pi)


def _below_zero(low: float, high: float = 0) -> Callable[[Shape], torch.Tensor]:
    return lambda shape: torch.empty(shape).uniform_(low, high)


# SOL-ExecBench's references expect such values of the inputs with these names. The first match counts.
_BY_NAME: dict[str, Callable[[Shape], torch.Tensor]] = {
    r".*norm\d*_weight": torch.ones,
    r".*norm\d*_bias": torch.zeros,
    r"(x|text|aspect_ratio|drop|attention)_mask": lambda shape: torch.randint(2, shape).float(),
    r"cos|cos_cached|rope_cos": lambda shape: _angles(shape).cos_(),
    r"sin|sin_cached|rope_sin": lambda shape: _angles(shape).sin_(),
    r"(.*_)?(rstd|std|var|variance)\d*": lambda shape: torch.randn(shape).abs_().add_(0.1),
    r"A": _below_zero(-1, -0.001),
    r"A_log": _below_zero(-5, -1),
    r"A_cumsum": lambda shape: _below_zero(-0.1)(shape).cumsum(-1),
    r"g": _below_zero(-5),
    r"(attn|attention|routing)_weights": probabilities,
}
_MATRIX = r"(weight|.*_(weights?|projs?|weight_matrix))\d*"
_BINARY = r"binary|\{0, 1\}|0 or 1|1\.0 for valid|0\.0 for masked"


def by_name(name: str, description: str, shape: Shape, dtype: torch.dtype) -> torch.Tensor:
    if not dtype.is_floating_point or dtype.itemsize == 1:
        return plain(shape, dtype)
    words = description.lower()
    is_causal = name in ("attention_mask", "causal_mask") or ("attention mask" in words and "causal" in words)
    if is_causal and len(shape) > 1 and shape[-1] == shape[-2]:
        return torch.full(shape, torch.finfo(dtype).min, dtype=dtype).triu_(1)
    if name.endswith("_mask") and re.search(_BINARY, words):
        return torch.randint(2, shape).to(dtype)
    for pattern, draw in _BY_NAME.items():
        if re.fullmatch(pattern, name):
            return draw(shape).to(dtype)
    if "softmax" in words and "output" in words:
        return probabilities(shape).to(dtype)
    if re.fullmatch(_MATRIX, name) and len(shape) > 1:
        return torch.randn(shape).div_(math.sqrt(shape[-1])).to(dtype)
    return plain(shape, dtype)
