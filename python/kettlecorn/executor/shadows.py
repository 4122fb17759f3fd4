"""Keeps the executor's record of uninitialised memory for each storage, for as long as the storage lives."""

import contextlib
import ctypes
import json
import weakref
from typing import Any, TypedDict

import torch
from torch.overrides import TorchFunctionMode

from kettlecorn.executor import binding
from kettlecorn.private_torch.versions import write_count

_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_ALLOCATORS = {
    torch.empty,
    torch.empty_like,
    torch.empty_strided,
    torch.empty_permuted,
    torch.Tensor.new_empty,
    torch.Tensor.new_empty_strided,
}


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
    if (
        tensor.numel()
        and tensor.storage_offset() * tensor.element_size() + span_bytes(tensor) > tensor.untyped_storage().nbytes()
    ):
        raise ValueError("the tensor reaches outside its own storage")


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
    with binding.lock:
        shadow = shadow_of(tensor, tensor.untyped_storage())
        binding.check(binding.library().kc_shadow_mark(shadow.handle, tensor.data_ptr(), span_bytes(tensor)))
    return tensor


def check_initialised(tensor: torch.Tensor) -> None:
    """Raises KernelFault if an element was never written, or was computed from memory that was never written."""
    _require_host(tensor)
    storage = tensor.untyped_storage()
    if storage not in _shadows or tensor.numel() == 0:
        return
    width, numbers = tensor.element_size(), ctypes.c_int64 * tensor.dim()
    sizes, strides = numbers(*tensor.shape), numbers(*(stride * width for stride in tensor.stride()))
    with binding.lock:
        handle = shadow_of(tensor, storage).handle
        binding.check(binding.library().kc_shadow_check(handle, tensor.data_ptr(), width, len(sizes), sizes, strides))


class LoggedStore(TypedDict):
    kernel: str
    file: str
    line: int
    chosen: bool  # it last wrote the element that was asked about


def logged_stores(tensor: torch.Tensor, index: int | None) -> list[LoggedStore]:
    """The recorded stores to the tensor's storage since PyTorch last wrote it. `index` counts in row-major order."""
    _require_host(tensor)
    element, stores = None, ctypes.c_char_p()
    if index is not None and 0 <= index < tensor.numel():
        element = tensor.data_ptr()
        for size, stride in zip(reversed(tensor.shape), reversed(tensor.stride()), strict=True):
            index, place = divmod(index, size)
            element += place * stride * tensor.element_size()
    with binding.lock:
        handle = shadow_of(tensor, tensor.untyped_storage()).handle
        binding.check(binding.library().kc_shadow_stores(handle, element, ctypes.byref(stores)))
    return list(json.loads(stores.value or b""))


class _MarkingFreshTensors(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        return mark_uninitialised(result) if function in _ALLOCATORS and on_host(result) else result


def track_uninitialised() -> contextlib.AbstractContextManager[Any]:
    """Inside this context, every CPU tensor from `torch.empty` and its relatives is marked as uninitialised."""
    return _MarkingFreshTensors()
