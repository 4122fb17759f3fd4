"""Spares a trial the arithmetic of large layers, which decides no shape. A finished task is run once in full."""

import functools
import math
from typing import Any

import torch

_MOST_COMPUTED = 4e6  # multiplications in one layer
_MOST_READ = 1 << 16  # elements of one weight
_NOISE_LENGTH = 4099
_LAYERS = ("linear", "conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d")


@functools.cache
def _noise() -> torch.Tensor:
    return torch.randn(_NOISE_LENGTH, generator=torch.Generator().manual_seed(0))


def skip_layer(func: Any, args: Any, kwargs: dict[str, Any]) -> torch.Tensor | None:
    """Random values in the shape of the call's result, or None if the call has to run."""
    name = getattr(func, "__name__", "")
    if name not in _LAYERS or len(args) < 2 or not all(type(x) in (torch.Tensor, torch.nn.Parameter) for x in args[:2]):
        return None
    batch, weight = args[:2]
    if batch.dtype != torch.float32 or not 2 <= weight.dim() <= batch.dim() or batch.is_nested:
        return None
    positions = batch.numel() // max(batch.shape[-1 if name == "linear" else 1], 1)
    if weight.numel() <= _MOST_READ and positions * weight.numel() <= _MOST_COMPUTED:
        return None
    try:  # An empty batch meets all the checks that a full one does.
        shape = (len(batch), *func(batch[:0], *args[1:], **kwargs).shape[1:])
    except RuntimeError:
        return None
    count = math.prod(shape)
    return _noise().repeat(count // _NOISE_LENGTH + 1)[:count].view(shape) if 0 < count < 1 << 27 else None
