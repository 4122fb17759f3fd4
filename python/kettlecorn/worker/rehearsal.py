"""Lets a warm parent do a worker's job on a task of our own.

The first use of an operator builds tables, generates code and imports modules. For a small task that would take each
worker longer than its job does.
"""

import contextlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch

from kettlecorn.worker.tasks import KERNELBOOK_HELPERS


@contextlib.contextmanager
def rehearsal() -> Iterator[str]:
    """Gives the source of a task whose class is `Model`, and afterwards undoes what loading it leaves behind."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), torch.no_grad():
        yield Path(__file__).with_name("sample_task.py").read_text()
    for name in ("task", KERNELBOOK_HELPERS):
        sys.modules.pop(name, None)
