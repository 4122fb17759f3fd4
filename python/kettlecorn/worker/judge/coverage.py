"""Finds, on meta tensors, an output that is larger than all that can have been written to it."""

import weakref

import torch

from kettlecorn.executor.errors import KernelFault
from kettlecorn.private_triton.launches import Launch
from kettlecorn.worker.judge.memory import has_memory


def distinct_bytes(tensor: torch.Tensor) -> int:
    """A lower bound: an axis along which elements may overlap is left out."""
    count = span = 1
    for stride, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if stride >= span:
            count, span = count * size, span + (size - 1) * stride
    return count * tensor.element_size() if tensor.numel() else 0


class Coverage:
    def __init__(self) -> None:
        # For each storage that was allocated uninitialised, the most bytes that can have been written since.
        self._written: weakref.WeakKeyDictionary[torch.UntypedStorage, float] = weakref.WeakKeyDictionary()

    def allocated(self, tensor: torch.Tensor) -> None:
        if has_memory(tensor):
            self._written[tensor.untyped_storage()] = 0

    def wrote(self, tensor: torch.Tensor, size: float) -> None:
        if has_memory(tensor) and tensor.untyped_storage() in self._written:
            self._written[tensor.untyped_storage()] += size

    def forget(self) -> None:
        """Anything may have been written."""
        self._written.clear()

    def launched(self, launch: Launch) -> None:
        if launch.written is None:
            self.forget()
            return
        for value, size in zip(launch.arguments, launch.written, strict=True):
            if isinstance(value, torch.Tensor):
                self.wrote(value, size)

    def check(self, output: torch.Tensor) -> None:
        written = self._written.get(output.untyped_storage()) if has_memory(output) else None
        # Some of PyTorch's functions write nothing to a meta tensor, so one with no write at all proves nothing.
        if written and written < distinct_bytes(output):
            raise KernelFault(
                f"an output of shape {list(output.shape)} is partly never written: its launches can store at most "
                f"{int(written) // output.element_size()} of its {output.numel()} elements. "
                "A grid or a block that has a cap needs a loop over the rest.",
                "uninitialised",
            )
