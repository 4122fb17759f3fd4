"""Symmetric memory: where it lies, how much of it is used, and when it needs hardware that is absent."""

import contextlib
from collections.abc import Callable
from typing import Any

import torch

import kettlecorn.cpu
from kettlecorn.private_torch import collectives
from kettlecorn.private_torch.collectives import SymmetricMemory
from kettlecorn.worker.judge.ranks import log

_ranges: dict[int, int] = {}  # sizes by address, of this rank's buffers and its views of the others'


def in_use() -> bool:
    return bool(_ranges)


def holds(storage: torch.UntypedStorage) -> bool:
    return any(0 <= storage.data_ptr() - start < size for start, size in _ranges.items())


def refuse() -> None:
    def unsupported(*args: Any, **kwargs: Any) -> None:
        log.write(log.Entry(needs="symmetric_memory"))
        raise kettlecorn.cpu.Unsupported("symmetric memory needs a GPU", "symmetric memory")

    vars(collectives.import_symmetric_memory()).update(empty=unsupported, rendezvous=unsupported)
    SymmetricMemory.empty_strided_p2p = SymmetricMemory.rendezvous = staticmethod(unsupported)


def watch(communicating: Callable[[str], contextlib.AbstractContextManager[None]]) -> None:
    """Allocating and signalling run inside `communicating(name)`, since they are no work on the inputs."""

    def wrapped(name: str, afterwards: Callable[[Any], None]) -> Callable[..., Any]:
        real = getattr(SymmetricMemory, name)

        def call(*args: Any, **kwargs: Any) -> Any:
            with communicating(name):
                result = real(*args, **kwargs)
            afterwards(result)
            return result

        return call

    def allocated(tensor: torch.Tensor) -> None:
        _ranges.setdefault(tensor.data_ptr(), tensor.nbytes)
        log.write(log.Entry(symmetric_bytes=tensor.nbytes))

    def met(handle: Any) -> None:
        if handle is not None:
            _ranges.update(dict.fromkeys(handle.buffer_ptrs, handle.buffer_size))
            _ranges.update(dict.fromkeys(handle.signal_pad_ptrs, handle.signal_pad_size))

    SymmetricMemory.empty_strided_p2p = staticmethod(wrapped("empty_strided_p2p", allocated))
    SymmetricMemory.rendezvous = staticmethod(wrapped("rendezvous", met))
    for name in ("barrier", "put_signal", "wait_signal"):
        setattr(SymmetricMemory, name, wrapped(name, lambda _: None))

    real_pointer = SymmetricMemory.multicast_ptr

    def multicast_pointer(handle: Any) -> Any:
        if not (pointer := real_pointer.__get__(handle)):
            log.write(log.Entry(needs="multicast"))
        return pointer

    SymmetricMemory.multicast_ptr = property(multicast_pointer)
