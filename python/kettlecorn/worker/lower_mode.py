"""What in a model may depend on whether it is in training mode."""

import contextlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

import torch
from torch import nn

from kettlecorn.worker import contents
from kettlecorn.worker.lower_values import Path, member_paths

Modules = list[tuple[Path, nn.Module]]


@dataclass
class ModeOwner:
    path: Path
    training: bool


@dataclass
class ModeReads:
    owners: set[int] = field(default_factory=set)  # the ids of the modules whose `training` was read
    files: set[str] = field(default_factory=set)  # of the code that read it


def module_paths(model: nn.Module) -> Modules:
    return [(path, owner) for path, owner in [([], model), *member_paths(model)] if isinstance(owner, nn.Module)]


def switch_mode(model: nn.Module, train: bool) -> None:
    """Also switches the layers that the model's own `train` holds back, as they are until it is first called."""
    before = [(owner, owner.training) for owner in contents.modules(model)]
    model.train(train)
    for owner, training in before:
        owner.training = not training


@contextlib.contextmanager
def watch_mode() -> Iterator[ModeReads]:
    reads = ModeReads()

    def read(owner: nn.Module) -> bool:
        if "training" not in vars(owner):
            raise AttributeError("training")  # A scripted module's `__getattr__` has it.
        reads.owners.add(id(owner))
        reads.files.add(sys._getframe(1).f_code.co_filename)
        return bool(vars(owner)["training"])

    def write(owner: nn.Module, training: bool) -> None:
        vars(owner)["training"] = training

    nn.Module.training = property(read, write)  # type: ignore[assignment]
    try:
        yield reads
    finally:
        del nn.Module.training


def mode_owners(modules: Modules, reads: ModeReads) -> list[ModeOwner]:
    """The modules whose mode the call may have depended on, each with that mode."""

    def has_own_train(owner: nn.Module) -> bool:
        return any(getattr(type(owner), name) is not getattr(nn.Module, name) for name in ("train", "eval"))

    def may_depend(owner: nn.Module) -> bool:
        return id(owner) in reads.owners or has_own_train(owner) or isinstance(owner, torch.jit.ScriptModule)

    return [ModeOwner(path, bool(owner.training)) for path, owner in modules if may_depend(owner)]


def plain_numbers(modules: Modules) -> list[tuple[str, float]]:
    """Such as a count of the steps that were taken in training mode, which later calls may read."""
    fields = [field for _, owner in modules for field in vars(owner).items()]
    return [(name, value) for name, value in fields if type(value) in (bool, int, float) and name != "training"]
