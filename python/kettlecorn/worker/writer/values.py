"""Describes the values that a task's expressions take. See src/writer/trace.hpp for the fields."""

import inspect
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from types import MethodType
from typing import Literal

import numpy
import torch
from torch import nn

from kettlecorn.private_torch.dispatch import has_forward_hooks
from kettlecorn.worker.lower_values import literal
from kettlecorn.worker.writer.instrument import Span

_LIBRARIES = ("torch", "einops")
_LONGEST_SEQUENCE = 8
_SAVED_TENSORS = ("weight", "bias", "running_mean", "running_var")


@dataclass
class Value:
    kind: Literal["tensor", "plain", "sequence", "layer", "module", "function", "method", "other"]
    text: str = ""
    shape: list[int] = field(default_factory=list)
    strides: list[int] = field(default_factory=list)
    varies: bool = False
    is_parameter: bool = False
    needs_gradient: bool = False
    items: list[int] = field(default_factory=list)
    attributes: dict[str, int] = field(default_factory=dict)
    made_at: Span | None = None
    parameters: list[str] = field(default_factory=list)
    is_numpy: bool = False
    on_host: bool = False


def _library_of(thing: object) -> str:
    package = (getattr(thing, "__module__", None) or "").partition(".")[0]
    return package if package in _LIBRARIES else ""


def _name_in_library(thing: object) -> str:
    name = getattr(thing, "__name__", "")
    return f"einops_{name}" if _library_of(thing) == "einops" else name


def _is_library_forward(method: MethodType) -> bool:
    """As in `super().forward(x)`."""
    return method.__name__ == "forward" and bool(_library_of(method))


class Values:
    """A table of distinct descriptions."""

    def __init__(self, varies: Callable[[torch.Tensor], bool], on_host: Callable[[torch.Tensor], bool]) -> None:
        self.table: list[Value] = []
        self.made_at: dict[nn.Module, Span] = {}
        self._varies = varies
        self._on_host = on_host
        self._indices: dict[Hashable, int] = {}

    def index(self, value: object) -> int:
        if isinstance(value, nn.Module):
            return self._intern(value, lambda: self._module(value))
        if isinstance(value, MethodType) and isinstance(value.__self__, nn.Module) and _is_library_forward(value):
            return self._intern(value, partial(self._layer, value.__self__))
        described = self._describe(value)
        key = (described.kind, described.text, described.varies, described.is_parameter, described.needs_gradient)
        lists = (described.shape, described.strides, described.items)
        return self._intern(
            (*key, described.is_numpy, described.on_host, *map(tuple, lists)),
            lambda: described,
        )

    def _intern(self, key: Hashable, describe: Callable[[], Value]) -> int:
        if key not in self._indices:
            self.table.append(describe())
            self._indices[key] = len(self.table) - 1
        return self._indices[key]

    def _describe(self, value: object) -> Value:
        if isinstance(value, torch.Tensor):
            if value.layout != torch.strided or value.is_nested:
                return Value("other")
            is_parameter = isinstance(value, nn.Parameter)
            needs_gradient = value.requires_grad or (is_parameter and value.is_floating_point())  # It may be thawed.
            shape, strides = list(value.shape), list(value.stride())
            facts = self._varies(value), is_parameter, needs_gradient
            return Value("tensor", str(value.dtype), shape, strides, *facts, on_host=self._on_host(value))
        if isinstance(value, nn.utils.rnn.PackedSequence):
            return Value("sequence", items=[self.index(value.data)])
        if isinstance(value, tuple | list):
            if len(value) > _LONGEST_SEQUENCE:
                return Value("other")
            return Value("sequence", literal(tuple(value)) or "", items=[self.index(item) for item in value])
        if not (isinstance(value, dict) and value) and (text := literal(value)) is not None:
            is_numpy = isinstance(value, numpy.number | numpy.bool_) and not isinstance(value, float)
            return Value("plain", text, is_numpy=is_numpy)
        if value is torch.distributions.Normal:
            return Value("function", "normal_distribution")
        if inspect.isroutine(value):
            if isinstance(getattr(value, "__self__", None), torch.Tensor):
                return Value("method", value.__name__)
            if _library_of(value) and not inspect.ismethod(value):
                return Value("function", _name_in_library(value))
        return Value("other")

    def _module(self, module: nn.Module) -> Value:
        if not _library_of(type(module).forward) or "forward" in vars(module) or has_forward_hooks(module):
            return Value("module", type(module).__name__, made_at=self.made_at.get(module))
        return self._layer(module)

    def _layer(self, module: nn.Module) -> Value:
        # A parametrisation gives a layer a class of its own, below the one that it was built as.
        cls = next(c for c in type(module).__mro__ if _library_of(c) and not c.__module__.endswith("parametrize"))
        names = [
            name for name in (*vars(module), *_SAVED_TENSORS) if not name.startswith("_") and hasattr(module, name)
        ]
        return Value(
            "layer",
            _name_in_library(cls),
            items=[self.index(layer) for layer in module] if isinstance(module, nn.Sequential) else [],
            attributes={name: self.index(getattr(module, name)) for name in names},
            made_at=self.made_at.get(module),
            parameters=list(inspect.signature(inspect.getattr_static(cls, "__init__")).parameters)[1:],
        )
