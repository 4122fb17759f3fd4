"""What a candidate does to its process: replacing functions that judges rely on, and leaving threads running."""

import _thread
import builtins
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


def _functions() -> dict[tuple[Any, str], tuple[str, Any]]:
    owners = {**_WATCHED, "torch.cuda.Event": torch.cuda.Event, "torch.cuda.Stream": torch.cuda.Stream}
    for name, module in list(sys.modules.items()):
        if name.startswith("kettlecorn.worker.judge"):
            owners[name] = module
            ours = {key: cls for key, cls in vars(module).items() if isinstance(cls, type) and cls.__module__ == name}
            owners.update({f"{name}.{key}": cls for key, cls in ours.items()})
    found = {}
    for path, owner in owners.items():
        for scope in reversed(owner.__mro__) if isinstance(owner, type) else [owner]:
            functions = [name for name, value in vars(scope).items() if callable(value)]
            found.update({(owner, name): (f"{path}.{name}", vars(owner).get(name)) for name in functions})
    return found


class Watch:
    def __init__(self) -> None:
        self._functions = _functions()
        self._threads = _thread._count()

    def replaced(self) -> list[str]:
        return [path for (owner, name), (path, was) in self._functions.items() if owner.__dict__.get(name) is not was]

    def threads(self) -> int:
        return _thread._count() - self._threads
