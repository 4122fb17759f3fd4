"""Marks the functions that the executable calls, and converts between their dataclasses and JSON."""

import dataclasses
import functools
import types
import typing
from collections.abc import Callable
from typing import Any, Generic, TypeVar

Function = TypeVar("Function", bound=Callable[..., object])
Value = TypeVar("Value")

_annotations_of = functools.cache(typing.get_type_hints)


@dataclasses.dataclass
class WithDescriptors(Generic[Value]):
    """A reply that hands file descriptors over."""

    value: Value
    descriptors: list[int]


def worker_call(function: Function) -> Function:
    """The function has a `WorkerCall` in C++, with the same fields and types. See src/worker/call.hpp."""
    vars(function)["is_worker_call"] = True
    return function


def read_fields(owner: Callable[..., object], fields: dict[str, object]) -> dict[str, object]:
    """JSON's values as the arguments of a function or a dataclass."""
    annotations = _annotations_of(owner)
    return {name: _read(annotations.get(name), value) for name, value in fields.items()}


def _read(annotation: Any, value: Any) -> object:
    if not isinstance(value, list | dict):
        return value
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (types.UnionType, typing.Union):
        choices = [part for part in parts if part is not types.NoneType]
        return _read(choices[0], value) if len(choices) == 1 else value
    if isinstance(value, dict):
        if isinstance(annotation, type) and (dataclasses.is_dataclass(annotation) or typing.is_typeddict(annotation)):
            return annotation(**read_fields(annotation, value))
        return {key: _read(parts[1], item) for key, item in value.items()} if parts else value
    if origin is tuple and parts[-1] is not ...:
        return tuple(map(_read, parts, value))
    items = [_read(parts[0], item) for item in value] if parts else value
    return origin(items) if origin in (tuple, set, frozenset) else items


def fields_of(value: Any) -> dict[str, object]:
    """A dataclass as JSON's object. Raises TypeError for anything else."""
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
