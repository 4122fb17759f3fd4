"""The shared library that holds the CPU executor, the sandbox and the GPU's timer."""

import ctypes
import functools
from pathlib import Path


@functools.cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL(str(Path(__file__).resolve().parent / "lib" / "libkettlecorn.so"))
