"""Records the arguments that a class really gets inside a larger model, in the form of src/mine/value.hpp."""

import argparse
import dataclasses
import functools
import inspect
import sys
from types import ModuleType, SimpleNamespace
from typing import Any, ClassVar, Self

import numpy
import torch

MAX_OBSERVATIONS = 4
MAX_DEPTH = 12
MAX_ITEMS = 64
UNKNOWN = {"sort": "unknown"}
PUBLIC_MODULES = ("torch.nn", "torch.nn.functional", "torch", "torchvision.ops", "einops.layers.torch")

Description = dict[str, Any]


def _tensor(tensor: torch.Tensor) -> Description:
    if tensor.is_nested or tensor.layout != torch.strided or tensor.numel() == 0:
        return UNKNOWN
    real = tensor.real.double() if tensor.is_complex() else tensor.double()
    return {
        "sort": "tensor",
        "shape": list(tensor.shape),
        "dtype": str(tensor.dtype),
        "low": real.min().clamp(-1e15, 1e15).nan_to_num().item(),
        "high": real.max().clamp(-1e15, 1e15).nan_to_num().item(),
    }


def _new_module(cls: type[Any], *args: Any, **kwargs: Any) -> Any:
    module = object.__new__(cls)
    if Recorder.active:
        Recorder.active.note_construction(module, args, kwargs)
    return module


class Recorder:
    active: ClassVar["Recorder | None"] = None

    def __init__(self, source: ModuleType, wanted: type[torch.nn.Module]) -> None:
        self._source = source
        self._wanted = wanted
        self._made: dict[int, tuple[torch.nn.Module, Description]] = {}
        self._calls: dict[int, Description] = {}
        self._own_forward = vars(wanted).get("forward")

    def __enter__(self) -> Self:
        forward = self._wanted.forward

        @functools.wraps(forward)
        def recording_forward(module: torch.nn.Module, *args: Any, **kwargs: Any) -> Any:
            if id(module) not in self._calls:
                self._calls[id(module)] = self._arguments(args, kwargs, 0)
            return forward(module, *args, **kwargs)

        # CPython cannot take a __new__ back, so this one stays and does nothing while no recorder is active.
        type.__setattr__(torch.nn.Module, "__new__", staticmethod(_new_module))
        type.__setattr__(self._wanted, "forward", recording_forward)
        Recorder.active = self
        return self

    def __exit__(self, *error: object) -> None:
        Recorder.active = None
        if self._own_forward:
            type.__setattr__(self._wanted, "forward", self._own_forward)
        else:
            type.__delattr__(self._wanted, "forward")

    def note_construction(self, module: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._made[id(module)] = (module, self._call(type(module), args, kwargs, 0))

    def observations(self) -> list[Description]:
        """Distinct uses of the class; those that were called come first."""
        found: list[Description] = []
        for key, (module, construction) in self._made.items():
            observation = {"model": construction, "inputs": self._calls.get(key)}
            if type(module) is self._wanted and observation not in found:
                found.append(observation)
        return sorted(found, key=lambda observation: observation["inputs"] is None)[:MAX_OBSERVATIONS]

    def _arguments(self, args: Any, kwargs: Any, depth: int) -> Description:
        items = [self._describe(value, depth + 1) for value in (*args, *kwargs.values())]
        return {"keys": [""] * len(args) + list(kwargs), "items": items}

    def _call(self, callee: Any, args: Any, kwargs: Any, depth: int) -> Description:
        symbol = self._symbol(callee)
        return UNKNOWN if symbol is UNKNOWN else symbol | self._arguments(args, kwargs, depth) | {"sort": "call"}

    def _symbol(self, value: Any) -> Description:
        for name, member in vars(self._source).items():
            if member is value and getattr(value, "__module__", None) == self._source.__name__:
                return {"sort": "symbol", "own_name": name}
        name = getattr(value, "__name__", "")
        for module in (*PUBLIC_MODULES, getattr(value, "__module__", None) or ""):
            is_public = "._" not in f".{module}.{name}" and module != self._source.__name__
            if is_public and module in sys.modules and vars(sys.modules[module]).get(name) is value:
                return {"sort": "symbol", "text": f"{module}.{name}"}
        return UNKNOWN

    def _describe(self, value: Any, depth: int) -> Description:
        if isinstance(value, numpy.generic):
            value = value.item()
        if value is None or type(value) in (bool, int, float, str):
            return {"sort": type(value).__name__, "text": str(value)}
        if depth > MAX_DEPTH:
            return UNKNOWN
        if isinstance(value, torch.Tensor):
            return _tensor(value)
        if isinstance(value, list | tuple):
            sort = "list" if isinstance(value, list) else "tuple"
            return {"sort": sort} | self._arguments(value, {}, depth) if len(value) <= MAX_ITEMS else UNKNOWN
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            return {"sort": "dict"} | self._arguments((), value, depth)
        if isinstance(value, torch.dtype):
            return {"sort": "symbol", "text": str(value)}
        if inspect.isclass(value) or inspect.isroutine(value):
            return self._symbol(value)
        return self._object(value, depth)

    def _object(self, value: Any, depth: int) -> Description:
        if type(value) is torch.nn.Sequential:
            return self._call(type(value), list(value), {}, depth)
        if type(value) is torch.nn.ModuleList:
            return self._call(type(value), [list(value)], {}, depth)
        if isinstance(value, torch.nn.Module):
            return self._made[id(value)][1] if id(value) in self._made else UNKNOWN
        if isinstance(value, functools.partial):
            return self._call(functools.partial, (value.func, *value.args), value.keywords, depth)
        if dataclasses.is_dataclass(value):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
            return self._call(type(value), (), fields, depth)
        is_plain = (
            isinstance(value, SimpleNamespace | argparse.Namespace) or type(value).__module__ == self._source.__name__
        )
        if is_plain and hasattr(value, "__dict__") and not callable(value):
            return self._call(SimpleNamespace, (), vars(value), depth)
        return UNKNOWN
