"""What building a task's model shows: the code that ran, and the values that the kernels will take for granted."""

import ast
import contextlib
import dis
import inspect
import keyword
import random
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import FrameType, ModuleType
from typing import Any

import numpy
import torch
from torch import nn

from kettlecorn.worker.lower_mode import module_paths
from kettlecorn.worker.lower_values import Parameter, Path, Step, literal
from kettlecorn.worker.tasks import LoadedTask, seed_everything

# What PyTorch calls to change a model that has been built.
_CHANGERS = ("train", "eval", "set_extra_state", "load_state_dict", "_load_from_state_dict")
# Where a model lives is up to its user, and often differs between the machine that builds a pair and one that runs it.
_DEVICE_NAME = re.compile(r"(\w+_)?(device|cuda)(_\w+)?")
_DEVICE = re.compile(r"(cpu|cuda|mps)(:\d+)?")
_DEEPEST_FIELD = 3
_OTHER_SEEDS = 8


@dataclass
class ClassArgument:
    parameter: str
    container: str
    classes: list[str]


@dataclass
class Setting:
    path: Path
    text: str


@dataclass
class Construction:
    functions: set[str] = field(default_factory=set)
    constructor_calls: list[dict[str, str]] = field(default_factory=list)
    class_arguments: list[ClassArgument] = field(default_factory=list)
    draws: bool = False  # from Python's generator


def _class_arguments(arguments: dict[str, object], module: ModuleType) -> Iterator[ClassArgument]:
    """The arguments that are a class of the task's, or a list or tuple of them."""
    for name, value in arguments.items():
        container = type(value).__name__ if type(value) in (list, tuple) else ""
        items: Any = value if container else [value]
        own = [x for x in items if isinstance(x, type) and x.__module__ == module.__name__]
        if own and len(own) == len(items) and all(vars(module).get(x.__name__) is x for x in own):
            yield ClassArgument(name, container, [x.__name__ for x in own])


def _text_of(value: Any) -> str | None:
    """Source text for a plain value, or for one of torch's classes and functions."""
    name = getattr(value, "__name__", None) if inspect.isclass(value) or inspect.isroutine(value) else None
    for owner in (nn, nn.functional, torch) if name and not name.startswith("_") else ():
        if vars(owner).get(name or "") is value:
            return f"{owner.__name__}.{name}"
    return literal(value)


def _checkable(arguments: dict[str, object], source: str, depth: int = 0) -> dict[str, str]:
    """The text of each argument that has one, and of each field that the task names of those that are objects."""
    found = {}
    for name, value in arguments.items():
        if _DEVICE_NAME.fullmatch(name) or (type(value) is str and _DEVICE.fullmatch(value)):
            continue
        if (text := _text_of(value)) is not None:
            found[name] = text
        elif depth < _DEEPEST_FIELD and not callable(value) and not isinstance(value, torch.Tensor | ModuleType):
            fields = {key: x for key, x in getattr(value, "__dict__", {}).items() if _is_named(key, source)}
            found.update({f"{name}.{key}": text for key, text in _checkable(fields, source, depth + 1).items()})
    return found


def _layer_types(arguments: dict[str, object], entry_point: str) -> dict[str, str]:
    """The class of each argument that is a module, unless a candidate or an export renames that class."""
    names = {name: type(value).__name__ for name, value in arguments.items() if isinstance(value, nn.Module)}
    return {f"{name}.__class__.__name__": repr(cls) for name, cls in names.items() if cls not in (entry_point, "Model")}


def _is_named(key: Any, source: str) -> bool:
    is_public = type(key) is str and key.isidentifier() and not keyword.iskeyword(key) and not key.startswith("_")
    return is_public and re.search(rf"""[."']{key}\b""", source) is not None


class _Draws:
    """Whether numbers come from Python's generator after we have seeded it, and before the task does."""

    def __init__(self) -> None:
        self.found = False
        self.start: Any = None

    def note_seeding(self, frame: FrameType) -> None:
        if frame.f_locals["self"] is not getattr(random.seed, "__self__", None):
            return
        if frame.f_back is not None and frame.f_back.f_code is seed_everything.__code__:
            self.found, self.start = False, random.Random(frame.f_locals["a"]).getstate()
        elif frame.f_locals["a"] is not None:
            self.found, self.start = self.so_far(), None

    def so_far(self) -> bool:
        return self.found or self.start not in (None, random.getstate())


@contextlib.contextmanager
def watch_construction(task: LoadedTask, source: str) -> Iterator[Construction]:
    seen, draws = Construction(), _Draws()

    def on_call(frame: FrameType, event: str, argument: Any) -> None:
        if frame.f_code is random.Random.seed.__code__:
            draws.note_seeding(frame)
        elif frame.f_code.co_filename == task.module.__file__:
            seen.functions.add(frame.f_code.co_qualname)
            if frame.f_code.co_qualname == f"{task.entry_point}.__init__":
                given = {k: v for k, v in frame.f_locals.items() if k != frame.f_code.co_varnames[0]}
                seen.constructor_calls.append(
                    _checkable(frame.f_locals, source) | _layer_types(given, task.entry_point)
                )
                seen.class_arguments += _class_arguments(frame.f_locals, task.module)

    previous = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield seen
    finally:
        sys.settrace(previous)
    seen.draws = draws.so_far()


def _plain_state(model: nn.Module) -> list[Any]:
    def text(value: Any) -> Any:
        return value.tobytes() if isinstance(value, numpy.ndarray) else literal(value)

    return [(path, type(owner), {k: text(v) for k, v in vars(owner).items()}) for path, owner in module_paths(model)]


def holds_numpy_draws(task: LoadedTask, model: nn.Module, seed: int) -> bool:
    """Whether numpy's generator decided more of a model that has just been built than its tensors' values."""
    if numpy.random.random() == numpy.random.RandomState(seed).random():
        return False
    state = _plain_state(model)
    return any(_plain_state(task.build(seed + other)) != state for other in range(1, _OTHER_SEEDS + 1))


def inherited_parameters(task: LoadedTask, source: str, seed: int) -> tuple[list[Parameter], dict[str, str]]:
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
        facts.append(Parameter(parameter.name, parameter.kind.name, default))
    args, kwargs = task.init_arguments(seed)
    bound = signature.bind(None, *args, **kwargs)
    bound.apply_defaults()
    return facts, _checkable(dict(list(bound.arguments.items())[1:]), source)


def _attributes(function: Any, operation: str) -> set[str]:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return {step.argval for step in dis.get_instructions(code) if step.opname == operation} if code else set()


def _named_outside_changers(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
        yield node.attr
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    if not isinstance(node, ast.FunctionDef) or node.name not in _CHANGERS:
        for child in ast.iter_child_nodes(node):
            yield from _named_outside_changers(child)


def _settings_of(cls: type, task: ModuleType, source: str) -> set[str]:
    """The attributes that the task's own changers assign, and that some other code reads."""
    own = [owner for owner in cls.__mro__ if owner.__module__ == task.__name__]
    assigned = {x for owner in own for name in _CHANGERS for x in _attributes(vars(owner).get(name), "STORE_ATTR")}
    if not assigned:
        return assigned
    methods = [x for owner in cls.__mro__ if owner not in own for x in vars(owner).values() if inspect.isfunction(x)]
    read = set(_named_outside_changers(ast.parse(source))).union(*(_attributes(x, "LOAD_ATTR") for x in methods))
    return (assigned & read) - {"training"}


def changeable_settings(model: nn.Module, task: ModuleType, source: str) -> list[Setting]:
    """The numbers, flags and words on the model that changing its mode or loading its state may replace."""
    owners = module_paths(model)
    names = {cls: sorted(_settings_of(cls, task, source)) for cls in {type(owner) for _, owner in owners}}
    return [
        Setting([*path, Step(name)], str(literal(value)))
        for path, owner in owners
        for name in names[type(owner)]
        if type(value := vars(owner).get(name)) in (bool, int, float, str)
    ]
