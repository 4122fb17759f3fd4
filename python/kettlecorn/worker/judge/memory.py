"""Fresh memory is poisoned, and on a GPU it lies between guard bands, so that faults show in the results."""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from kettlecorn.private_torch.dispatch import Operator, OperatorMode
from kettlecorn.worker.judge.instruments import bytes_of, wait_for_gpu

NAN_POISON = 0xFF  # NaN in every float type, and -1 as an integer
FINITE_POISON = 0x7B  # about 1e36 in float32: `maximum` and `where` drop a NaN, but not this

UNINITIALISED = {"empty", "empty_strided", "empty_like", "empty_permuted", "new_empty", "new_empty_strided"}
FILLED = {"zeros", "zeros_like", "new_zeros", "ones", "ones_like", "new_ones", "full", "full_like", "new_full", "clone"}

_GUARD_BYTES = 32 << 10
_HELD_BYTES = 1 << 30
# They differ, or a kernel that copies from one band to another would leave no trace.
_INPUT_GUARD, _FRESH_GUARD = 0xFF, 0xFB


def has_memory(tensor: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and not tensor.is_nested and type(tensor).__module__.startswith("torch")


def fill(tensor: torch.Tensor, byte: int) -> None:
    if has_memory(tensor) and not tensor.is_meta:
        bytes_of(tensor.untyped_storage()).fill_(min(byte, 1) if tensor.dtype == torch.bool else byte)


class ZeroedMemory(OperatorMode):
    """For constructors: a tensor that is never initialised starts constant, and is perturbed like any other."""

    def handle(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = operator.run(*args, **kwargs)
        if operator.name in UNINITIALISED:
            fill(result, 0)
        return result


@dataclass
class StrayWrite:
    tensor: str
    side: str  # "before" or "after"
    bytes: int


class Guards:
    """Gives GPU tensors memory with a band on either side, and notices writes to the bands."""

    def __init__(self) -> None:
        self._held: list[tuple[torch.Tensor, int, str, weakref.ref[torch.UntypedStorage]]] = []
        self._added_bytes = 0
        self._stray_writes: list[StrayWrite] = []

    def allocate(
        self, shape: Sequence[int], strides: Sequence[int], dtype: torch.dtype, label: str, is_input: bool
    ) -> torch.Tensor:
        size = torch.empty_strided(shape, strides, dtype=dtype, device="meta").untyped_storage().nbytes()
        self._added_bytes += size
        if self._added_bytes > _HELD_BYTES:
            self._check(only_freed=True)
        byte = _INPUT_GUARD if is_input else _FRESH_GUARD
        whole = torch.empty(size + 2 * _GUARD_BYTES, dtype=torch.uint8, device="cuda")
        whole[:_GUARD_BYTES] = whole[-_GUARD_BYTES:] = byte
        # A slice of a storage is a storage of its own, so the tensor's offset is 0, as for any fresh one.
        storage = whole.untyped_storage()[_GUARD_BYTES : _GUARD_BYTES + size]
        self._held.append((whole, byte, label, weakref.ref(storage)))
        return torch.empty(0, dtype=dtype, device="cuda").set_(storage, 0, shape, strides)

    def _check(self, only_freed: bool) -> None:
        wait_for_gpu()
        due = [entry for entry in self._held if not only_freed or entry[3]() is None]
        self._held = [entry for entry in self._held if only_freed and entry[3]() is not None]
        self._added_bytes = 0
        for whole, byte, label, _ in due:
            for side, band in (("before", whole[:_GUARD_BYTES]), ("after", whole[-_GUARD_BYTES:])):
                if count := int((band.cpu() != byte).sum()):
                    self._stray_writes.append(StrayWrite(label, side, count))

    def take_stray_writes(self) -> list[StrayWrite]:
        if self._held:
            self._check(only_freed=False)
        found, self._stray_writes = self._stray_writes, []
        return found
