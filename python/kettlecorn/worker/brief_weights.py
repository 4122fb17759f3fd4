"""Quick weights for a model whose values matter little. Drawing them all would be most of what it costs."""

import math
from numbers import Integral
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from kettlecorn.worker import repeating

_DRAWS = ("uniform_", "normal_", "kaiming_uniform_")
_DRAWN_ROWS = 31
LEAST_REPEATING = 1 << 20  # elements


def shape_asked(args: Any) -> list[int]:
    """Of a function like `torch.empty`. Empty unless it is plain."""
    shape = args[0] if args and isinstance(args[0], tuple | list) else args
    return list(map(int, shape)) if all(isinstance(size, Integral) and int(size) > 0 for size in shape) else []


def _is_long(weight: Any) -> bool:
    if not isinstance(weight, torch.Tensor) or weight.is_nested or torch.nn.parameter.is_lazy(weight):
        return False
    return weight.dim() > 1 and len(weight) > 2 * _DRAWN_ROWS and weight.numel() > 1 << 17


def call(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """As `func` does, but of a long weight it draws the first rows, and repeats them."""
    if func is torch.empty and not any(kwargs.values()) and torch.get_default_dtype() == torch.float32:
        if math.prod(shape := shape_asked(args)) >= LEAST_REPEATING:
            return repeating.full(shape, math.nan)
    weight: Any = args[0] if args else kwargs.get("tensor")
    if getattr(func, "__name__", "") not in _DRAWS or not _is_long(weight):
        return func(*args, **kwargs)
    rows = weight.detach()[:_DRAWN_ROWS]
    func(rows, *args[1:], **{name: value for name, value in kwargs.items() if name != "tensor"})
    if not repeating.refill(weight, rows):
        for block in weight.detach()[_DRAWN_ROWS:].split(_DRAWN_ROWS):
            block.copy_(rows[: len(block)])
    return weight


class BriefWeights(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return call(func, args, kwargs or {})
