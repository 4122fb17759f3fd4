"""A fork copies an entry for each page, and its end frees them. Huge pages halve the cost of both."""

import ctypes
from pathlib import Path

_MADV_COLLAPSE = 25  # since Linux 6.1; elsewhere the call fails, and nothing changes
_SIZE = 2 << 20


def move_to_huge_pages() -> None:
    """This process's heaps, as far as they are in use."""
    madvise = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int)(
        ("madvise", ctypes.CDLL(None))
    )
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, permissions, _, _, _, *name = line.split()
        if permissions == "rw-p" and name in ([], ["[heap]"]):
            start, end = (int(address, 16) for address in span.split("-"))
            for page in range(-(-start // _SIZE), end // _SIZE):
                madvise(page * _SIZE, _SIZE, _MADV_COLLAPSE)
