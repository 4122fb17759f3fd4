"""Which lines of a candidate's kernels store to one of its outputs, as the executor records them."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from kettlecorn.executor import shadows
from kettlecorn.private_triton import backend


def record(call: Callable[[], torch.Tensor], index: int | None) -> list[dict[str, Any]]:
    """Those of the tensor that `call` returns. A line's "file" is empty if it is the candidate's own."""
    with backend.changed_settings(records_stores=True):
        output = call()
    own = sys.modules["candidate"].__file__
    stores = shadows.logged_stores(output, index)
    return [{**store, "file": "" if store["file"] == own else Path(store["file"]).name} for store in stores]
