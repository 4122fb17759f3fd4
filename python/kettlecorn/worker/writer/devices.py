"""Follows which tensors would be in the host's memory if the model and its inputs were on a GPU."""

from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.overrides import TorchFunctionMode

from kettlecorn.private_torch.dispatch import tensors_in

_READS = {"tolist", "numpy", "__array__"}


def storages(tensors: list[torch.Tensor]) -> list[StorageWeakRef]:
    return [StorageWeakRef(tensor.untyped_storage()) for tensor in tensors if tensor.layout == torch.strided]


class Devices(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.reads_values = False  # by a way that is no operator
        self._on_host: set[StorageWeakRef] = set()
        self._has_device = False  # the function that is running was given one, or a tensor on one

    def is_on_host(self, tensor: torch.Tensor) -> bool:
        return bool(self._on_host) and not self._on_host.isdisjoint(storages([tensor]))

    def note_new(self, results: list[torch.Tensor], operands: list[torch.Tensor]) -> None:
        """For every operator, since constructors such as `torch.FloatTensor` pass this mode by."""
        if not self._has_device and all(map(self.is_on_host, operands)):
            self._on_host.update(storages(results))

    def keep_on_host(self, tensor: torch.Tensor) -> None:
        self._on_host.update(storages([tensor]))

    def _moves(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        if name == "to":
            return "device" in kwargs or any(not isinstance(arg, torch.dtype | bool) for arg in args[1:])
        # `type` is given a class that the task has chosen for its device.
        return name == "type_as" or (name == "type" and any(not isinstance(arg, torch.dtype) for arg in args[1:]))

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = getattr(function, "__name__", "")
        if name == "__get__":
            return function(*args, **kwargs)
        self.reads_values |= name in _READS
        moves = self._moves(name, args, kwargs)
        self._has_device = moves or kwargs.get("device") is not None or not all(map(self.is_on_host, tensors_in(args)))
        try:
            result = function(*args, **kwargs)
            if name == "cpu" and not self.is_on_host(result):
                result = result.clone()
                self.keep_on_host(result)
            elif moves and isinstance(result, torch.Tensor) and self.is_on_host(result):
                result = result.clone()
            return result
        finally:
            self._has_device = False
