"""Builds a model without the memory for its weights."""

import contextlib
import math
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_FACTORIES = (torch.empty, torch.zeros, torch.ones, torch.rand, torch.randn)
_MOST_REAL_ELEMENTS = 1 << 14


class _LargeOnMeta(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function in _FACTORIES and args and kwargs.get("device") is None:
            shape = args[0] if isinstance(args[0], tuple | list) else args
            if math.prod(shape) > _MOST_REAL_ELEMENTS:
                kwargs = {**kwargs, "device": "meta"}
        return function(*args, **kwargs)


def constructed(build: Callable[[], torch.nn.Module]) -> torch.nn.Module:
    """A constructor may read values, as of a list of rates. Then its small tensors are real, or at last all of them."""
    for mode in (torch.device("meta"), _LargeOnMeta()):
        with contextlib.suppress(Exception), mode:
            return build()
    return build()
