"""What a candidate does to its process: replacing functions that judges rely on, and leaving threads running."""

import _thread
import builtins
import operator
import sys
import time
from typing import Any

import numpy
import torch
import triton.testing

_WATCHED: dict[str, Any] = {
    "builtins": builtins,
    "time": time,
    "numpy": numpy,
    "torch": torch,
    "torch.Tensor": torch.Tensor,
    "torch.testing": torch.testing,
    "torch.cuda": torch.cuda,
    "torch.nn.functional": torch.nn.functional,
    "torch.nn.Module": torch.nn.Module,
    "triton.testing": triton.testing,
}

_any, _map, _is_not = any, map, operator.is_not  # A candidate may replace the originals.


def _functions() -> dict[Any, tuple[str, dict[str, Any]]]:
    """For each owner, its path and what it holds under the name of each function that it has or inherits."""
    owners = {**_WATCHED, "torch.cuda.Event": torch.cuda.Event, "torch.cuda.Stream": torch.cuda.Stream}
    for name, module in list(sys.modules.items()):
        if name.startswith("kettlecorn.worker.judge"):
            owners[name] = module
            ours = {key: cls for key, cls in vars(module).items() if isinstance(cls, type) and cls.__module__ == name}
            owners.update({f"{name}.{key}": cls for key, cls in ours.items()})
    found = {}
    for path, owner in owners.items():
        scopes = owner.__mro__ if isinstance(owner, type) else [owner]
        names = [name for scope in reversed(scopes) for name, value in vars(scope).items() if callable(value)]
        found[owner] = path, dict(zip(names, map(vars(owner).get, names), strict=True))
    return found


class TamperCheck:
    def __init__(self) -> None:
        self._functions = _functions()
        self._threads = _thread._count()

    def replaced(self) -> list[str]:
        return [
            f"{path}.{name}"
            for owner, (path, held) in self._functions.items()
            if _any(_map(_is_not, _map(owner.__dict__.get, held), held.values()))
            for name, was in held.items()
            if owner.__dict__.get(name) is not was
        ]

    def threads(self) -> int:
        return _thread._count() - self._threads
