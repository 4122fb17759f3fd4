"""What a candidate does to its process: replacing functions that judges rely on, and leaving threads running."""

import _thread
import builtins
import gc
import sys
import time
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy
import torch
import triton.testing

from kettlecorn.worker.judge.instruments import digests_of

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

# For each owner, the digests of its scopes when its functions were last listed, and those functions.
_listed: dict[Any, tuple[list[int], dict[str, Any]]] = {}


def _ours(module: ModuleType) -> Iterator[tuple[str, Any]]:
    """The module, its classes, and those of its submodules that have been imported, with their paths."""
    yield module.__name__, module
    for key, value in vars(module).items():
        if isinstance(value, type) and value.__module__ == module.__name__:
            yield f"{module.__name__}.{key}", value
        elif isinstance(value, ModuleType) and value.__name__ == f"{module.__name__}.{key}":
            yield from _ours(value)


def _dictionary_of(owner: Any) -> dict[str, Any]:
    """A class shows only a view of its own."""
    dictionary: dict[str, Any] = gc.get_referents(vars(owner))[0] if isinstance(owner, type) else vars(owner)
    return dictionary


def _functions_of(owner: Any) -> dict[str, Any]:
    """What it holds under the name of each function that it has or inherits."""
    scopes = [_dictionary_of(scope) for scope in (owner.__mro__ if isinstance(owner, type) else [owner])]
    digests = digests_of(scopes)()
    if owner not in _listed or _listed[owner][0] != digests:
        names = [name for scope in reversed(scopes) for name, value in scope.items() if callable(value)]
        _listed[owner] = digests, dict(zip(names, map(scopes[0].get, names), strict=True))
    return _listed[owner][1]


class TamperCheck:
    def __init__(self) -> None:
        owners = {**_WATCHED, "torch.cuda.Event": torch.cuda.Event, "torch.cuda.Stream": torch.cuda.Stream}
        owners.update(_ours(sys.modules["kettlecorn.worker.judge"]))
        paths = {owner: path for path, owner in owners.items()}
        self._watched = [(path, _dictionary_of(owner), _functions_of(owner)) for owner, path in paths.items()]
        self._digests = digests_of([dictionary for _, dictionary, _ in self._watched])
        self._harmless = self._digests()
        self._threads = _thread._count()

    def replaced(self) -> list[str]:
        """It calls no built-in function, since a candidate may have replaced those."""
        digests, found, place = self._digests(), [], 0
        for path, dictionary, functions in self._watched:
            if digests[place] != self._harmless[place]:
                found += [f"{path}.{name}" for name, was in functions.items() if dictionary.get(name) is not was]
            place += 1
        if not found:
            self._harmless = digests
        return found

    def threads(self) -> int:
        return _thread._count() - self._threads
