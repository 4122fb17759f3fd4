"""Loads a multi-rank task with its modules, and draws one rank's inputs."""

import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch

from kettlecorn.worker.judge.ranks import sizes
from kettlecorn.worker.judge.ranks.group import Rank, Subgroups
from kettlecorn.worker.judge.values import Inputs
from kettlecorn.worker.tasks import load_module, seed_everything, write_source

_FOLDER = "modules"


class Solution(torch.nn.Module):
    """Lets `solution` stand where the judge expects a model."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self._function = function

    def forward(self, _groups: None, learning: list[torch.Tensor], arguments: list[Any]) -> Any:
        for tensor in learning:
            tensor.requires_grad_()
        with torch.enable_grad():  # a step of training calls `backward`
            return self._function(*arguments)


def install_modules(modules: dict[str, str]) -> None:
    folder = Path(_FOLDER).resolve()
    for name, source in modules.items():
        for package in list(Path(name).parents)[:-1]:
            (folder / package).mkdir(parents=True, exist_ok=True)
            (folder / package / "__init__.py").touch()  # or an installed package of that name would win
        write_source(folder / name, source)
    if modules:
        sys.path.insert(0, str(folder))


def _needing_gradients(value: Any) -> list[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        return [value] if value.requires_grad else []
    if isinstance(value, torch.nn.Module | Mapping):
        value = list(value.parameters() if isinstance(value, torch.nn.Module) else value.values())
    return [tensor for item in value for tensor in _needing_gradients(item)] if isinstance(value, list | tuple) else []


@functools.cache
def _mark_modules() -> None:
    """Those that the task has imported are written again, and imported again when it is next loaded."""
    for name, module in list(sys.modules.items()):
        if (path := str(getattr(module, "__dict__", {}).get("__file__"))).startswith(str(Path(_FOLDER).resolve())):
            Path(path).write_text(sizes.mark_module(Path(path).read_text()))
            del sys.modules[name]


class RankTask:
    def __init__(self, source: str, rank: Rank, shrunk: bool) -> None:
        if shrunk:
            _mark_modules()
        seed_everything(0)
        module = load_module(sizes.mark_task(source) if shrunk else source, "task")
        if not hasattr(module, "get_inputs"):
            raise NameError(
                "the task has `solution` and no `get_inputs(rank, world_size)`; a ParallelKernelBench reference must "
                "lie in its checkout, beside utils/"
            )
        self.solution: Callable[..., Any] = module.solution
        self._get_inputs = module.get_inputs
        self._rank = rank
        self.takes = inspect.signature(module.get_inputs).parameters

    def requires(self, name: str) -> bool:
        return name in self.takes and self.takes[name].default is inspect.Parameter.empty

    def inputs(self, seed: int, **offered: Any) -> Inputs:
        """`get_inputs` is given those of the keyword arguments that it declares."""
        seed_everything(hash((seed, self._rank.index)) % 2**62)
        keywords = {name: value for name, value in offered.items() if name in self.takes and value is not None}
        groups = Subgroups()
        with groups.recording():
            drawn = self._get_inputs(self._rank.index, self._rank.world_size, **keywords)
        arguments = [drawn] if isinstance(drawn, torch.Tensor) else list(drawn)
        return Inputs.of([groups, _needing_gradients(arguments), arguments])
