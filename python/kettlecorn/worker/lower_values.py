"""Describes Python values, and the places of a model's tensors, as data that src/inductor writes code from."""

import dataclasses
import math
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, Literal

import numpy
import torch
from torch import nn

from kettlecorn.worker import contents

Kind = Literal["tensor", "literal", "tuple", "list", "dict", "record", "device", "object"]


# src/inductor/trace.hpp says what the fields of these mean.
@dataclass
class Value:
    kind: Kind
    text: str = ""
    keys: list[str] = field(default_factory=list)
    items: list["Value"] = field(default_factory=list)
    index: int = 0


@dataclass
class Parameter:
    name: str
    kind: str
    default_text: str
    given: bool = False
    value: Value = field(default_factory=lambda: Value("literal"))


@dataclass
class Step:
    text: str
    is_key: bool = False


Path = list[Step]

_MODULE_INTERNALS = frozenset(vars(nn.Module()))
_INDEXED = (nn.Sequential, nn.ModuleList, nn.ParameterList)


def literal(value: Any) -> str | None:
    """Source text for a plain value, in terms of nothing but `torch`."""
    if isinstance(value, numpy.generic):
        value = value.item()
    kind = type(value)
    if kind is float and not math.isfinite(value):
        return f'float("{value}")'
    if value is None or kind in (bool, int, float, complex, str, bytes, torch.dtype, torch.Size):
        return repr(value)
    if kind is dict:
        pairs = [(literal(key), literal(item)) for key, item in value.items()]
        return None if any(None in pair for pair in pairs) else "{" + ", ".join(f"{k}: {v}" for k, v in pairs) + "}"
    if kind in (list, tuple):
        items = [text for text in map(literal, value) if text is not None]
        if len(items) == len(value):
            return f"[{', '.join(items)}]" if kind is list else f"({', '.join(items)}{',' * (len(items) == 1)})"
    return None


def element_literals(tensor: torch.Tensor) -> list[str]:
    """The elements, each with the fewest digits that give it back."""
    if tensor.dtype == torch.float32:
        return [str(literal(float(str(element)))) for element in tensor.reshape(-1).numpy()]
    return [str(literal(element)) for element in tensor.reshape(-1).tolist()]


def _type_expression(kind: type, task: ModuleType) -> str | None:
    if kind.__module__ == "torch.return_types":
        return f"torch.return_types.{kind.__name__}"
    name = next((name for name, value in vars(task).items() if value is kind), None)
    if name is None and kind is OrderedDict:
        return "collections.OrderedDict"
    if name is None and hasattr(kind, "_fields"):
        return f"collections.namedtuple({kind.__name__!r}, {list(kind._fields)!r})"
    return name


def describe(value: Any, tensors: list[torch.Tensor], task: ModuleType) -> Value:
    """The value's structure. Its tensors are appended to `tensors` and stand in it as their indices."""
    kind = type(value)
    if isinstance(value, torch.Tensor):
        tensors.append(value)
        return Value("tensor", index=len(tensors) - 1)
    if (text := literal(value)) is not None:
        return Value("literal", text)

    def container(sort: Kind, items: Any, keys: Any = ()) -> Value:
        maker = "" if kind in (tuple, list, dict) else _type_expression(kind, task)
        if maker is None or None in keys:
            return Value("object", kind.__name__)
        return Value(sort, maker, list(keys), [describe(x, tensors, task) for x in items])

    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.init]
        return container("record", [getattr(value, name) for name in names], names)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return container("record", value, value._fields)
    if isinstance(value, tuple | list):
        return container("tuple" if isinstance(value, tuple) else "list", value)
    if isinstance(value, Mapping):
        return container("dict", value.values(), [literal(key) for key in value])
    return Value("device" if kind is torch.device else "object", kind.__name__)


def map_tensors(change: Callable[[torch.Tensor], torch.Tensor], value: Any) -> Any:
    """A copy of nested tuples, lists and dicts, with `change` applied to their tensors."""
    if isinstance(value, torch.Tensor):
        return change(value)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*(map_tensors(change, item) for item in value))
    if type(value) in (tuple, list):
        return type(value)(map_tensors(change, item) for item in value)
    if type(value) in (dict, OrderedDict):
        return type(value)((key, map_tensors(change, item)) for key, item in value.items())
    return value


def with_own_tensors(value: Any) -> Any:
    """A copy in which no two tensors share memory, so that a trace cannot mistake one argument for another."""
    return map_tensors(lambda tensor: tensor.detach().clone(), value)


def _member_step(owner: nn.Module, name: str, member: Any) -> Step:
    if isinstance(owner, _INDEXED) and name.isdecimal() and int(name) < len(owner) and owner[int(name)] is member:
        return Step(name, is_key=True)
    return Step(name)


def _members(owner: Any) -> Iterator[tuple[Step, Any]]:
    if isinstance(owner, nn.Module):
        registered = [*contents.parameters(owner, False).items(), *contents.buffers(owner, False).items()]
        plain = [(name, value) for name, value in vars(owner).items() if name not in _MODULE_INTERNALS]
        for name, member in [*registered, *owner.named_children(), *plain]:
            yield _member_step(owner, name, member), member
    elif isinstance(owner, list | tuple):
        yield from ((Step(str(i), is_key=True), item) for i, item in enumerate(owner))
    elif isinstance(owner, dict):
        yield from (
            (Step(text, is_key=True), item) for key, item in owner.items() if (text := literal(key)) is not None
        )
    elif hasattr(owner, "__dict__") and not isinstance(owner, type | ModuleType):
        yield from ((Step(name), value) for name, value in vars(owner).items())


def member_paths(model: nn.Module) -> list[tuple[Path, Any]]:
    """Every object that can be reached from the model, once: through registered names if any lead to it."""
    found: list[tuple[Path, Any]] = []
    seen = {id(model)}
    registered = {id(member) for member in (*contents.modules(model), *contents.weights(model))}
    others: list[tuple[Path, Any]] = []

    def visit(path: Path, value: Any) -> None:
        if path:
            found.append((path, value))
        if isinstance(value, torch.Tensor):
            return
        for step, member in _members(value):
            if id(member) in seen or isinstance(member, int | float | str | None):
                continue
            seen.add(id(member))
            if id(member) in registered:
                visit([*path, step], member)
            else:
                others.append(([*path, step], member))

    visit([], model)
    for path, value in others:  # grows while it is read
        visit(path, value)
    return found


def tensor_paths(model: nn.Module) -> list[tuple[Path, torch.Tensor]]:
    return [(path, value) for path, value in member_paths(model) if isinstance(value, torch.Tensor)]
