"""What building a task's model shows: the code that ran, and the values that the kernels will take for granted."""

import contextlib
import dis
import inspect
import random
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import FrameType, ModuleType
from typing import Any

import torch
from torch import nn

from kettlecorn.worker.lower_values import Json, literal, member_paths
from kettlecorn.worker.tasks import LoadedTask

# What PyTorch calls to change a model that has been built.
_CHANGERS = ("train", "eval", "set_extra_state", "load_state_dict", "_load_from_state_dict")


@dataclass
class Construction:
    functions: set[str] = field(default_factory=set)
    constructor_calls: list[dict[str, str]] = field(default_factory=list)
    class_arguments: list[Json] = field(default_factory=list)
    draws: bool = False  # from Python's generator


def _class_arguments(arguments: dict[str, Any], module: ModuleType) -> Iterator[Json]:
    """The arguments that are a class of the task's, or a list or tuple of them."""
    for name, value in arguments.items():
        container = type(value).__name__ if type(value) in (list, tuple) else ""
        items = value if container else [value]
        own = [x for x in items if isinstance(x, type) and x.__module__ == module.__name__]
        if own and len(own) == len(items) and all(vars(module).get(x.__name__) is x for x in own):
            yield {"parameter": name, "container": container, "classes": [x.__name__ for x in own]}


def _text_of(value: Any) -> str | None:
    """Source text for a plain value, or for one of torch's classes and functions."""
    name = getattr(value, "__name__", None) if inspect.isclass(value) or inspect.isroutine(value) else None
    for owner in (nn, nn.functional, torch) if name and not name.startswith("_") else ():
        if vars(owner).get(name or "") is value:
            return f"{owner.__name__}.{name}"
    return literal(value)


def _checkable(arguments: dict[str, Any], source: str) -> dict[str, str]:
    """The text of each argument that has one, and of each field that the task names of those that are objects."""
    found = {name: _text_of(value) for name, value in arguments.items()}
    for name, value in arguments.items():
        if found[name] is None and not callable(value) and not isinstance(value, torch.Tensor):
            fields = getattr(value, "__dict__", {}).items()
            named = [(key, x) for key, x in fields if key.isidentifier() and re.search(rf"\.{key}\b", source)]
            found.update({f"{name}.{key}": _text_of(x) for key, x in named if not key.startswith("_")})
    return {name: text for name, text in found.items() if text is not None}


@contextlib.contextmanager
def watch_construction(task: LoadedTask, source: str) -> Iterator[Construction]:
    seen = Construction()
    generator = []

    def on_call(frame: FrameType, event: str, argument: Any) -> None:
        if frame.f_code.co_filename == task.module.__file__:
            seen.functions.add(frame.f_code.co_qualname)
            if frame.f_code.co_qualname == f"{task.entry_point}.__init__":
                generator.append(random.getstate())
                seen.constructor_calls.append(_checkable(frame.f_locals, source))
                seen.class_arguments += _class_arguments(frame.f_locals, task.module)

    previous = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield seen
    finally:
        sys.settrace(previous)
    seen.draws = bool(generator) and generator[0] != random.getstate()


def inherited_parameters(task: LoadedTask, source: str, seed: int) -> tuple[list[Json], dict[str, str]]:
    """Those of a constructor that the class inherits, and what can be checked of their values.

    There are none unless its signature can be written out.
    """
    cls = getattr(task.module, task.entry_point)
    if not inspect.isclass(cls) or "__init__" in vars(cls) or not inspect.isfunction(cls.__init__):
        return [], {}
    signature = inspect.signature(cls.__init__)
    facts = []
    for parameter in list(signature.parameters.values())[1:]:
        default = "" if parameter.default is parameter.empty else _text_of(parameter.default)
        if default is None or parameter.kind.name.startswith("VAR_"):
            return [], {}
        facts.append({"name": parameter.name, "kind": parameter.kind.name, "default": default})
    args, kwargs = task.init_arguments(seed)
    bound = signature.bind(None, *args, **kwargs)
    bound.apply_defaults()
    return facts, _checkable(dict(list(bound.arguments.items())[1:]), source)


def _assigned_later(cls: type, task: ModuleType) -> set[str]:
    codes = [getattr(vars(owner).get(name), "__code__", None) for owner in cls.__mro__ for name in _CHANGERS]
    own = [code for code in codes if code and code.co_filename == task.__file__]
    return {step.argval for code in own for step in dis.get_instructions(code) if step.opname == "STORE_ATTR"}


def changeable_settings(model: nn.Module, task: ModuleType) -> list[Json]:
    """The numbers, flags and words on the model that changing its mode or loading its state may replace."""
    return [
        {"path": [*path, {"attribute": name}], "text": literal(value)}
        for path, owner in [([], model), *member_paths(model)]
        if isinstance(owner, nn.Module)
        for name in sorted(_assigned_later(type(owner), task) - {"training"})
        if type(value := vars(owner).get(name)) in (bool, int, float, str)
    ]
