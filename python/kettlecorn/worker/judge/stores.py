"""Which lines of a candidate's kernels store to one of its outputs, as the executor records them."""

import contextlib
import sys
from pathlib import Path

import torch

from kettlecorn.executor import shadows
from kettlecorn.private_triton import backend


def recording() -> contextlib.AbstractContextManager[object]:
    return backend.changed_settings(records_stores=True)


def stores_to(output: torch.Tensor, index: int | None) -> list[shadows.LoggedStore]:
    """A store's `file` is empty if it is the candidate's own."""
    own = sys.modules["candidate"].__file__
    stores = shadows.logged_stores(output, index)
    return [{**store, "file": "" if store["file"] == own else Path(store["file"]).name} for store in stores]
