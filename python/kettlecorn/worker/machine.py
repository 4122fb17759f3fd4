"""Facts about the Python installation, found without importing torch."""

import os
import platform
from dataclasses import dataclass
from importlib import metadata

from kettlecorn.worker.calls import worker_call


@dataclass
class Versions:
    python: str
    torch: str
    triton: str
    numpy: str
    pyarrow: str


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return ""


@worker_call
def versions() -> Versions:
    return Versions(platform.python_version(), *map(_version, ("torch", "triton", "numpy", "pyarrow")))


@worker_call
def can_read(path: str) -> bool:
    """Whether this worker, and so a candidate's, can open a file or folder."""
    try:
        os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True
