"""Loads the files of tasks and candidates. Only for sandboxed workers: loading runs them."""

import ast
import contextlib
import functools
import importlib
import linecache
import random
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy
import torch

from kettlecorn import paritybench
from kettlecorn.private_torch.storages import owns_its_memory
from kettlecorn.worker import contents
from kettlecorn.worker.task_globals import workloads_of

IMPORTS = "imports"  # the folder, in the working one, of the files that a candidate imports
KERNELBOOK_HELPERS = "_paritybench_helpers"
_CODING_LINE = re.compile(r"\A((?:[ \t\f]*(?:#.*)?\r?\n)??[ \t\f]*#.*?coding[:=][ \t]*)[-\w.]+", re.ASCII)  # PEP 263


def import_common_packages() -> None:
    """For a warm parent: each of these would cost every worker that needs it more than a small task does."""
    for name in ("einops.layers.torch", "torchvision"):
        with contextlib.suppress(Exception):
            importlib.import_module(name)


def seed_everything(seed: int) -> None:
    random.seed(seed)
    numpy.random.seed(seed % 2**32)
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed_all(seed)


def write_source(path: Path, source: str) -> bytes:
    """Triton and tracebacks read the file by its coding line, so that is made to say UTF-8."""
    data = _CODING_LINE.sub(r"\1utf-8", source, count=1).encode()
    path.unlink(missing_ok=True)  # ext4 writes a file to the disk at once if it is overwritten
    path.write_bytes(data)
    linecache.cache.pop(str(path), None)
    return data


def _override(names: dict[str, Any], overrides: Mapping[str, Any], replaced: Mapping[str, Any]) -> None:
    names.update({name: value for name, value in replaced.items() if name in names})
    for name, value in overrides.items():
        if type(names.get(name)) in (list, tuple) if isinstance(value, list) else type(names.get(name)) is int:
            names[name] = type(names[name])(value)


@functools.lru_cache(4)
def _compiled(data: bytes, path: str, with_overrides: bool) -> CodeType:
    if not with_overrides:
        return compile(data, path, "exec", dont_inherit=True)
    tree, update = ast.parse(data, path), ast.parse("__override__()").body[0]
    tree.body = [
        new for old in tree.body for new in ([old] if isinstance(old, ast.Expr | ast.ImportFrom) else [old, update])
    ]
    return compile(tree, path, "exec", dont_inherit=True)


def load_module(
    source: str,
    name: str,
    overrides: Mapping[str, Any] | None = None,
    replaced: Mapping[str, Any] | None = None,
    place: str | None = None,
) -> ModuleType:
    """Runs `source` as `<name>.py` in the working folder: Triton reads a kernel's text from its file.

    `replaced`, and then the sizes in `overrides`, take the place of globals as soon as those are assigned, so that the
    globals made from them follow. `place` is its path among the files that it imports, if it has one.
    """
    if not Path(IMPORTS, f"{KERNELBOOK_HELPERS}.py").exists():
        sys.modules.setdefault(KERNELBOOK_HELPERS, paritybench)
    path = Path.cwd() / f"{name}.py"
    data = write_source(path, source)
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    if place:
        _put_among_imports(module, source, Path(IMPORTS, place))
    if overrides or replaced:
        module.__dict__["__override__"] = lambda: _override(module.__dict__, overrides or {}, replaced or {})
    exec(_compiled(data, str(path), bool(overrides or replaced)), module.__dict__)
    return module


def install_imports(modules: Mapping[str, str]) -> None:
    """Lets a candidate import these files. As the folder of a script does, they come before installed packages."""
    folder = Path(IMPORTS).resolve()
    for name, source in modules.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_source(folder / name, source)
    if modules:
        sys.path.insert(0, str(folder))


def _put_among_imports(module: ModuleType, source: str, path: Path) -> None:
    """Lets it find its neighbours, and them find it, by relative imports, by plain names and as files."""
    path.parent.mkdir(parents=True, exist_ok=True)
    write_source(path, source)
    module.__file__, module.__package__ = str(path.resolve()), ".".join(path.parent.parts)
    sys.path.insert(0, str(path.parent.resolve()))
    vars(sys.modules.setdefault(IMPORTS, ModuleType(IMPORTS)))["__path__"] = [str(Path(IMPORTS).resolve())]
    parts = path.with_suffix("").parts
    for name in (path.stem, ".".join(parts), ".".join(parts[1:])):
        if sys.modules.get(name, module).__name__ == module.__name__:
            sys.modules[name] = module


def module_classes(module: ModuleType) -> list[type[torch.nn.Module]]:
    """The module classes that a file defines, in order."""
    classes = [value for value in vars(module).values() if isinstance(value, type)]
    return [cls for cls in classes if issubclass(cls, torch.nn.Module) and cls.__module__ == module.__name__]


def separate_state(model: torch.nn.Module) -> None:
    """Gives each parameter and buffer memory of its own, as moving the model to a GPU does."""
    for parameter in contents.parameters(model).values():
        if not torch.nn.parameter.is_lazy(parameter) and not owns_its_memory(parameter):
            parameter.data = parameter.data.clone()
    for owner in contents.modules(model):
        for name, buffer in contents.buffers(owner, recurse=False, remove_duplicate=False).items():
            if not torch.nn.parameter.is_lazy(buffer):
                setattr(owner, name, buffer.clone())


def _is_keywords(value: object) -> bool:
    """A dictionary whose keys are attributes too is a configuration, and so one argument."""
    return isinstance(value, dict) and not hasattr(type(value), "__getattr__")


class FunctionModel(torch.nn.Module):
    """A task's function, or a candidate's, as a model with no weights."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: Any) -> Any:
        return self.function(*inputs)


@dataclass
class LoadedTask:
    module: ModuleType
    entry_point: str
    replaced: Mapping[str, Any] = field(default_factory=dict)  # by its workload

    @property
    def is_function(self) -> bool:
        is_class = isinstance(getattr(self.module, self.entry_point, None), type)
        return not is_class and not hasattr(self.module, "get_init_inputs")

    def wrap(self, function: Callable[..., Any]) -> torch.nn.Module:
        return FunctionModel(function)

    def init_arguments(self, seed: int) -> tuple[list[Any], dict[str, Any]]:
        """Reads both dialects: KernelBench's list of arguments, and KernelBook's `[args, kwargs]`."""
        seed_everything(seed)
        given = list(self.module.get_init_inputs() or [])
        if len(given) == 2 and isinstance(given[0], list | tuple) and _is_keywords(given[1]):
            return list(given[0]), given[1]
        return given, {}

    def build(self, seed: int, cls: Callable[..., Any] | None = None) -> torch.nn.Module:
        """The task's model, or `cls` with the task's arguments, in evaluation mode. A function gets a model."""
        if self.is_function:
            return self.wrap(cls or getattr(self.module, self.entry_point)).eval()
        args, kwargs = self.init_arguments(seed)
        seed_everything(seed)
        model: torch.nn.Module = (cls or getattr(self.module, self.entry_point))(*args, **kwargs)
        model.eval()
        return model

    def inputs(self, seed: int) -> list[Any]:
        seed_everything(seed)
        inputs = self.module.get_inputs()
        return [inputs] if isinstance(inputs, torch.Tensor) else list(inputs)


def load_task(
    source: str, entry_point: str = "", overrides: Mapping[str, Any] | None = None, workload: int | None = None
) -> LoadedTask:
    """`workload` is an index into the task's `WORKLOADS`."""
    replaced = {} if workload is None else workloads_of(vars(load_task(source, entry_point).module))[workload]
    seed_everything(0)
    module = load_module(source, "task", overrides, replaced)
    if not entry_point:
        classes = module_classes(module)
        entry_point = "Model" if hasattr(module, "Model") or not classes else classes[-1].__name__
    task = LoadedTask(module, entry_point, replaced)
    for name in (entry_point, "get_inputs", *([] if task.is_function else ["get_init_inputs"])):
        if not hasattr(module, name):
            raise NameError(f"the task does not define `{name}`")
    return task
