"""Memory that a reference's worker shares with one candidate's: weights and inputs go in, and outputs come back."""

import ctypes
import math
import mmap
import os
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import torch

from kettlecorn import memory_file
from kettlecorn.worker.judge import instruments

ALIGNMENT = 256

# For each tensor, its shape and the name of its type.
Layout = list[tuple[list[int], str]]


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def layout_of(tensors: Sequence[torch.Tensor]) -> Layout:
    return [(list(tensor.shape), dtype_name(tensor.dtype)) for tensor in tensors]


def bytes_needed(tensors: Sequence[torch.Tensor]) -> int:
    return sum(tensor.numel() * tensor.element_size() + ALIGNMENT for tensor in tensors)


class SharedBuffer:
    """Tensors lie in it densely and in order, so a layout says where each is."""

    def __init__(self, size: int, device: str, descriptor: int = -1) -> None:
        """Opens the memory behind `descriptor`, or makes new memory."""
        self._address = ctypes.c_uint64()
        if device == "cuda":
            instruments.wait_for_gpu()  # makes the context
            shared = ctypes.c_int(descriptor)
            instruments.map_device_memory(ctypes.byref(shared), size, ctypes.byref(self._address))
            array: Any = {"shape": (size,), "typestr": "|u1", "data": (self._address.value, False), "version": 2}
            self._bytes = torch.as_tensor(SimpleNamespace(__cuda_array_interface__=array), device="cuda")
            descriptor = shared.value
        else:
            if descriptor < 0:
                descriptor = memory_file.create("tensors")
                memory_file.fix_size(descriptor, size)
            self._bytes = torch.frombuffer(mmap.mmap(descriptor, size), dtype=torch.uint8)
        self.descriptor = descriptor
        self.size = size

    def close(self) -> None:
        self.wait()
        os.close(self.descriptor)
        if self._address.value:
            instruments.unmap_device_memory(self._address.value, self.size)

    def views(self, layout: Layout) -> Iterator[torch.Tensor]:
        offset = 0
        for shape, name in layout:
            dtype = getattr(torch, name)
            size = math.prod(shape) * dtype.itemsize
            yield self._bytes[offset : offset + size].view(dtype).view(shape)
            offset += -(-size // ALIGNMENT) * ALIGNMENT

    def put(self, tensors: Sequence[torch.Tensor]) -> Layout:
        """On a GPU the copies are only queued: call `wait` before the other side reads."""
        layout = layout_of(tensors)
        for view, tensor in zip(self.views(layout), tensors, strict=True):
            view.copy_(tensor)
        return layout

    def wait(self) -> None:
        if self._address.value:
            instruments.wait_for_gpu()
