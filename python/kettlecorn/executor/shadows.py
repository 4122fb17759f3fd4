"""Keeps the executor's record of uninitialised memory for each storage, for as long as the storage lives."""

import ctypes
import weakref

import torch

from kettlecorn.executor import binding
from kettlecorn.private_torch.versions import write_count

_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


class Shadow:
    def __init__(self, tensor: torch.Tensor, storage: torch.UntypedStorage) -> None:
        self.extent = (storage.data_ptr(), storage.nbytes())
        self._close = binding.library().kc_shadow_close
        self.handle: int = binding.library().kc_shadow_open(*self.extent, tensor.element_size())
        self.writes = write_count(tensor)
        # PyTorch may well write an integer or a short float that equals the poison, but hardly a long float.
        self.poison_is_distinctive = tensor.is_floating_point() and tensor.element_size() >= 4

    def __del__(self) -> None:
        self._close(self.handle)


_shadows: weakref.WeakKeyDictionary[torch.UntypedStorage, Shadow] = weakref.WeakKeyDictionary()


def in_use() -> bool:
    return len(_shadows) > 0


def shadow_of(tensor: torch.Tensor, storage: torch.UntypedStorage) -> Shadow:
    """The storage's record, made if it has none, and told of what PyTorch has written since it was last used."""
    shadow = _shadows.get(storage)
    if shadow is None or shadow.extent != (storage.data_ptr(), storage.nbytes()):
        shadow = _shadows[storage] = Shadow(tensor, storage)
    writes = write_count(tensor)
    if writes is None or writes != shadow.writes:
        binding.library().kc_shadow_forget(shadow.handle, shadow.poison_is_distinctive)
        shadow.writes = writes
    return shadow


def span_bytes(tensor: torch.Tensor) -> int:
    """From the start of a tensor's first element to the end of its last."""
    if tensor.is_contiguous() or tensor.numel() == 0:
        return tensor.nbytes
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return (last + 1) * tensor.element_size()


def on_host(tensor: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and tensor.untyped_storage().device.type == "cpu"


def _require_host(tensor: torch.Tensor) -> None:
    if not on_host(tensor):
        raise ValueError(f"expected a dense CPU tensor, but got a {tensor.layout} tensor on {tensor.device}")


def mark_uninitialised(tensor: torch.Tensor, *, fill: bool = True) -> torch.Tensor:
    """Declares that nothing has written `tensor` yet, and returns it.

    It is filled with poison: NaN, or an unlikely integer. With `fill=False` the caller has filled it with one value.
    """
    _require_host(tensor)
    if tensor.numel() == 0:
        return tensor
    if fill:
        real = torch.view_as_real(tensor.detach()) if tensor.is_complex() else tensor.detach()
        real.view(_INTEGERS[real.element_size()]).fill_(-1 if real.is_floating_point() else -0x5B)
    shadow = shadow_of(tensor, tensor.untyped_storage())
    binding.check(binding.library().kc_shadow_mark(shadow.handle, tensor.data_ptr(), span_bytes(tensor)))
    return tensor


def check_initialised(tensor: torch.Tensor) -> None:
    """Raises KernelFault if an element was never written, or was computed from memory that was never written."""
    _require_host(tensor)
    storage = tensor.untyped_storage()
    if storage not in _shadows or tensor.numel() == 0:
        return
    shadow, width = shadow_of(tensor, storage), tensor.element_size()
    if tensor.data_ptr() + span_bytes(tensor) > sum(shadow.extent):
        raise ValueError("the tensor reaches outside its own storage")
    numbers = ctypes.c_int64 * tensor.dim()
    sizes, strides = numbers(*tensor.shape), numbers(*(stride * width for stride in tensor.stride()))
    binding.check(
        binding.library().kc_shadow_check(shadow.handle, tensor.data_ptr(), width, tensor.dim(), sizes, strides)
    )
