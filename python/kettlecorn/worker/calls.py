"""Marks the functions that the executable calls, and converts between their dataclasses and JSON."""

import dataclasses
import functools
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

Function = TypeVar("Function", bound=Callable[..., object])
Value = TypeVar("Value")

_Reader = Callable[[Any], object]

_calls: list[Callable[..., object]] = []


@dataclasses.dataclass
class WithDescriptors(Generic[Value]):
    """A reply that hands file descriptors over."""

    value: Value
    descriptors: list[int]


def worker_call(function: Function) -> Function:
    """The function has a `WorkerCall` in C++, with the same fields and types. See src/worker/call.hpp."""
    vars(function)["is_worker_call"] = True
    _calls.append(function)
    return function


def prepare_calls() -> None:
    """Works out how to read the arguments of the calls so far, which each fork would otherwise do for itself."""
    for function in _calls:
        _readers_of(function)


def read_fields(owner: Callable[..., object], fields: dict[str, object]) -> dict[str, object]:
    """JSON's values as the arguments of a function or a dataclass."""
    readers = _readers_of(owner)
    return {name: readers[name](value) if name in readers else value for name, value in fields.items()}


@functools.cache
def _readers_of(owner: Callable[..., object]) -> dict[str, _Reader]:
    """For those of its fields that are not used as they come."""
    hints = typing.get_type_hints(owner)
    hints.pop("return", None)
    return {name: reader for name, annotation in hints.items() if (reader := _reader(annotation)) is not _same}


def _same(value: Any) -> object:
    return value


def _reader(annotation: Any) -> _Reader:
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (types.UnionType, typing.Union):
        choices = [part for part in parts if part is not types.NoneType]
        inner = _reader(choices[0]) if len(choices) == 1 else _same
        return _same if inner is _same else lambda value: None if value is None else inner(value)
    if isinstance(annotation, type) and (dataclasses.is_dataclass(annotation) or typing.is_typeddict(annotation)):
        _readers_of(annotation)
        return lambda fields: annotation(**read_fields(annotation, fields))
    if not isinstance(origin, type):
        return _same
    if origin is tuple and parts[-1] is not ...:
        readers = [_reader(part) for part in parts]
        return lambda items: tuple(read(item) for read, item in zip(readers, items, strict=False))
    if issubclass(origin, Mapping):
        of_value = _reader(parts[1])
        return _same if of_value is _same else lambda items: {key: of_value(item) for key, item in items.items()}
    of_item, container = _reader(parts[0]), origin if origin in (tuple, set, frozenset) else list
    return _same if of_item is _same and container is list else lambda items: container(map(of_item, items))


@functools.cache
def _field_names(cls: type) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(cls))


def fields_of(value: Any) -> dict[str, object]:
    """A dataclass as JSON's object. Raises TypeError for anything else."""
    return {name: getattr(value, name) for name in _field_names(value.__class__)}
