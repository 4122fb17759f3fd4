"""Loads a candidate's file, with those of its globals replaced that must follow the task's."""

import functools
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from kettlecorn.worker import task_globals
from kettlecorn.worker.definitions import Styled
from kettlecorn.worker.judge import extension
from kettlecorn.worker.judge.setup import Setup, SolutionSpec
from kettlecorn.worker.tasks import install_imports, load_module, seed_everything


class CandidateFile:
    def __init__(self, source: str, defines_inputs: bool, spec: SolutionSpec | None = None) -> None:
        self._source = source
        self._spec = spec
        self._place = spec.entry_file if spec and not spec.is_native else None
        self._defines_inputs = defines_inputs
        self._loaded: dict[tuple[str, bool], ModuleType] = {}

    def load(self, setup: Setup, replaced: Mapping[str, Any], on_meta: bool = False) -> ModuleType:
        """At the shrunk sizes, or `on_meta` at the full ones. A module that would be the same is used again.

        `replaced` are the workload's globals. One that the task's model reads is part of that model, so a candidate's
        copy of it follows. A size of the inputs does not: a kernel that relies on it is right for one shape only.
        """
        of_model = task_globals.read_by(setup.source, [setup.entry_point]) & replaced.keys() if replaced else set()
        if of_model:
            of_model &= task_globals.copied(setup.source, self._source)
        following = {name: value for name, value in replaced.items() if name in of_model}
        sizes = {name: size for name, size in setup.overrides.items() if name in following}
        if self._defines_inputs:  # A file that repeats the task's sizes, as the task itself does, is shrunk with it.
            sizes |= {name: size for name, size in setup.overrides.items() if name not in replaced}
            fixed = replaced.keys() - following
            sizes |= {name: size for name, size in setup.overrides_as_written.items() if name in fixed}
        if on_meta:
            sizes = {}
        key = repr((sizes, following)), on_meta
        if key not in self._loaded:
            seed_everything(0)
            self._loaded[key] = load_module(self._source, "candidate", sizes, following, self._place)
        module = sys.modules["candidate"] = self._loaded[key]
        return module

    def find(self, module: ModuleType, name: str) -> Any:
        """What the loaded file has under that name, or None."""
        found = getattr(module, name, None)
        return Styled(found, self._spec.takes_outputs) if self._spec and callable(found) else found


class NativeFiles(CandidateFile):
    """A solution in C++, which stands where a Python file with its function would."""

    def __init__(self, files: dict[str, str], spec: SolutionSpec) -> None:
        super().__init__("", False, spec)
        self._build = functools.cache(lambda: extension.load_files(files, spec))

    def find(self, module: ModuleType, name: str) -> Any:
        return super().find(self._build(), name)


@dataclass
class CandidateSource:
    text: str
    modules: dict[str, str]
    defines_inputs: bool
    spec: SolutionSpec | None

    def open(self) -> CandidateFile:
        if self.spec and self.spec.is_native:
            return NativeFiles({**self.modules, self.spec.entry_file: self.text}, self.spec)
        install_imports(self.modules)
        return CandidateFile(self.text, self.defines_inputs, self.spec)
