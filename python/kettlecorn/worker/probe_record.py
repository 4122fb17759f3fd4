"""Records the arguments that a class really gets inside a larger model, for src/mine/observation.hpp."""

import argparse
import dataclasses
import functools
import inspect
import sys
from types import ModuleType, SimpleNamespace
from typing import Any, ClassVar, Literal, Self

import numpy
import torch

MAX_OBSERVATIONS = 4
MAX_DEPTH = 12
MAX_ITEMS = 64
PUBLIC_MODULES = ("torch.nn", "torch.nn.functional", "torch", "torchvision.ops", "einops.layers.torch")

Sort = Literal["unknown", "none", "bool", "int", "float", "str", "tensor", "symbol", "list", "tuple", "dict", "call"]
SCALARS: dict[type, Sort] = {type(None): "none", bool: "bool", int: "int", float: "float", str: "str"}


@dataclasses.dataclass(frozen=True)
class Description:
    sort: Sort
    text: str = ""
    own_name: str = ""
    items: tuple["Description", ...] = ()
    key: str = ""
    shape: tuple[int, ...] = ()
    low: float = 0
    high: float = 0


@dataclasses.dataclass
class Observation:
    model: Description
    inputs: Description | None


UNKNOWN = Description("unknown")


def _tensor(tensor: torch.Tensor) -> Description:
    if tensor.is_nested or tensor.layout != torch.strided or tensor.numel() == 0:
        return UNKNOWN
    real = tensor.real.double() if tensor.is_complex() else tensor.double()
    low, high = (end.clamp(-1e15, 1e15).nan_to_num().item() for end in (real.min(), real.max()))
    return Description("tensor", str(tensor.dtype), shape=tuple(tensor.shape), low=low, high=high)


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
                self._calls[id(module)] = Description("call", items=self._items(args, kwargs, 0))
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

    def note_construction(self, module: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, object]) -> None:
        self._made[id(module)] = (module, self._call(type(module), args, kwargs, 0))

    def observations(self) -> list[Observation]:
        """Distinct uses of the class; those that were called come first."""
        found: list[Observation] = []
        for key, (module, construction) in self._made.items():
            observation = Observation(construction, self._calls.get(key))
            if type(module) is self._wanted and observation not in found:
                found.append(observation)
        return sorted(found, key=lambda observation: observation.inputs is None)[:MAX_OBSERVATIONS]

    def _items(self, args: Any, kwargs: Any, depth: int) -> tuple[Description, ...]:
        pairs = [*(("", value) for value in args), *kwargs.items()]
        return tuple(dataclasses.replace(self._describe(value, depth + 1), key=key) for key, value in pairs)

    def _call(self, callee: Any, args: Any, kwargs: Any, depth: int) -> Description:
        if (symbol := self._symbol(callee)) is UNKNOWN:
            return UNKNOWN
        return dataclasses.replace(symbol, sort="call", items=self._items(args, kwargs, depth))

    def _symbol(self, value: Any) -> Description:
        for name, member in vars(self._source).items():
            if member is value and getattr(value, "__module__", None) == self._source.__name__:
                return Description("symbol", own_name=name)
        name = getattr(value, "__name__", "")
        for module in (*PUBLIC_MODULES, getattr(value, "__module__", None) or ""):
            is_public = "._" not in f".{module}.{name}" and module != self._source.__name__
            if is_public and module in sys.modules and vars(sys.modules[module]).get(name) is value:
                return Description("symbol", f"{module}.{name}")
        return UNKNOWN

    def _describe(self, value: Any, depth: int) -> Description:
        if isinstance(value, numpy.generic):
            value = value.item()
        if type(value) in SCALARS:
            return Description(SCALARS[type(value)], str(value))
        if depth > MAX_DEPTH:
            return UNKNOWN
        if isinstance(value, torch.Tensor):
            return _tensor(value)
        if isinstance(value, list | tuple):
            sort: Sort = "list" if isinstance(value, list) else "tuple"
            return Description(sort, items=self._items(value, {}, depth)) if len(value) <= MAX_ITEMS else UNKNOWN
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            return Description("dict", items=self._items((), value, depth))
        if isinstance(value, torch.dtype):
            return Description("symbol", str(value))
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
