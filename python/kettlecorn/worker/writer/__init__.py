"""Runs a task for the kernel writer, and reports what its expressions evaluated to. src/writer decides the rest."""

import torch

from kettlecorn.private_torch.dispatch import import_shape_functions
from kettlecorn.worker.tasks import import_common_packages
from kettlecorn.worker.writer import trace


def warm_up() -> None:
    torch.set_num_threads(1)
    import_common_packages()
    import_shape_functions()
    trace.rehearse()
