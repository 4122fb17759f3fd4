"""Every use of a name that Helion does not promise to keep. Importing this imports Helion."""

import functools
from collections.abc import Callable
from typing import Any

import helion
import helion.language as hl
import torch
from helion.runtime.kernel import BoundKernel

from kettlecorn.private_torch.dispatch import without_modes


def _compiling(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        with without_modes():
            return function(*args, **kwargs)

    return call


def _take_first_config(bound: Any, *_: Any, **__: Any) -> Any:
    config = bound.configs[0] if bound.configs else bound.config_spec.default_config()
    bound.set_config(config)
    return config


def _try_a_kernel(device: str) -> None:
    """Helion imports much at its first kernel, and a version that does not suit torch or Python fails only there."""

    def copy(x: torch.Tensor) -> torch.Tensor:
        out = torch.empty_like(x)
        for tile in hl.tile(x.size(0)):
            out[tile] = x[tile]
        return out

    helion.kernel(copy)(torch.zeros(16, device=device))


def prepare(device: str) -> None:
    """From now on Helion traces and compiles on its fake tensors unwatched, and never searches for a configuration.

    A search takes minutes, and forks.
    """
    owner: Any = BoundKernel
    for name in ("__init__", "to_code", "to_triton_code", "compile_config"):
        if hasattr(owner, name):
            setattr(owner, name, _compiling(getattr(owner, name)))
    owner.autotune = _compiling(_take_first_config)
    _try_a_kernel(device)
