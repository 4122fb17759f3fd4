"""Large float32 tensors whose values repeat, and that take no memory until they are written.

Each part of one is a private mapping of the same small file. Touching fresh memory costs seconds for a gigabyte in a
virtual machine, and many weights of a trial are never read.
"""

import ctypes
import math
import mmap
import os
import weakref

import torch

from kettlecorn import memory_file

PERIOD = 1 << 18  # in elements
_PERIOD_BYTES = 4 * PERIOD
_MAP_FIXED = 0x10

_map = ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_size_t, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long)(
    ("mmap", ctypes.CDLL(None))
)
_regions: weakref.WeakValueDictionary[tuple[int, int], mmap.mmap] = weakref.WeakValueDictionary()


def full(shape: list[int], value: float) -> torch.Tensor:
    count = math.prod(shape)
    region = mmap.mmap(-1, -(-count // PERIOD) * _PERIOD_BYTES, mmap.MAP_PRIVATE)
    tensor = torch.frombuffer(region, dtype=torch.float32, count=count).view(shape).detach()
    _regions[tensor.data_ptr(), tensor.nbytes] = region
    refill(tensor, torch.tensor([value], dtype=torch.float32))
    return tensor


def refill(tensor: torch.Tensor, values: torch.Tensor) -> bool:
    """Repeats the first of the values through a whole tensor that `full` made. Does nothing to any other."""
    region = _regions.get((tensor.data_ptr(), tensor.nbytes)) if tensor.layout == torch.strided else None
    if region is None or tensor.dtype != torch.float32:
        return False
    start, descriptor = tensor.data_ptr(), memory_file.create("period")
    try:
        os.write(descriptor, values.reshape(-1).repeat(-(-PERIOD // values.numel()))[:PERIOD].numpy().data)
        for address in range(start, start + len(region), _PERIOD_BYTES):
            access, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | _MAP_FIXED
            if _map(address, _PERIOD_BYTES, access, flags, descriptor, 0) != address:
                raise MemoryError("a tensor's memory cannot be mapped")
    finally:
        os.close(descriptor)
    return True
