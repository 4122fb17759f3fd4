"""Tries the import of a package that a task names. src/worker/preloader.cpp decides whether the parents make it too."""

import importlib
import os
import site
import sys
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path

from kettlecorn.worker.calls import worker_call
from kettlecorn.worker.judge.tampering import TamperCheck


@dataclass
class TriedImport:
    package: str
    modules: int  # that it added
    changes_process: bool


def installed_package(name: str) -> str:
    """The longest start of a dotted name that is a public package, or nothing.

    A parent has no sandbox, and a plain module may be a script that acts when it is imported.
    """
    parts: list[str] = []
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    for part in name.split("."):
        spec = PathFinder.find_spec(part, folders) if part.isidentifier() and not part.startswith("_") else None
        if spec is None or spec.origin is None or Path(spec.origin).name != "__init__.py":
            break
        parts.append(part)
        folders = [str(Path(spec.origin).parent)]
    return ".".join(parts)


@worker_call
def try_import(name: str) -> TriedImport:
    package, known, tampering = installed_package(name), len(sys.modules), TamperCheck()
    threads = os.listdir("/proc/self/task")
    if package:
        importlib.import_module(package)
    changes_process = os.listdir("/proc/self/task") != threads or bool(tampering.replaced())
    return TriedImport(package, len(sys.modules) - known, changes_process)
