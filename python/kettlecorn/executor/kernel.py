"""A kernel's IR, loaded into the executor."""

import array
import ctypes
import dataclasses
import functools
import gc
import json
import operator
import struct
from collections.abc import Sequence
from typing import Any

import torch

from kettlecorn.executor import binding, shadows

_WORDS = 8  # in the library's `Argument`; the last is the number of bytes written
_NOT_A_TENSOR = (0,) * (_WORDS - 1)
_WORD_MASK = 2**64 - 1


@dataclasses.dataclass(frozen=True)
class Settings:
    threads: int | None = None
    target_check: bool = False
    bounds: str = "tensor"
    patience: float = 20.0


def _tensor_words(tensor: torch.Tensor, whole_storage: bool) -> tuple[int, ...]:
    storage = tensor.untyped_storage()
    base, size = storage.data_ptr(), storage.nbytes()
    first = tensor.data_ptr() or base  # an empty view has no address
    begin, end = (base, base + size) if whole_storage else (first, first + shadows.span_bytes(tensor))
    shadow = shadows.shadow_of(tensor, storage).handle if shadows.in_use() else 0
    return first, begin, end, base, size, tensor.element_size(), shadow, 0


def _live_tensors() -> list[torch.Tensor]:
    """One tensor for each storage in the process: a pointer made from an integer may lead to any."""
    found = {}
    for candidate in gc.get_objects():
        if type(candidate) in (torch.Tensor, torch.nn.Parameter):
            try:
                if shadows.on_host(candidate) and candidate.data_ptr() != 0:
                    found[candidate.untyped_storage().data_ptr()] = candidate
            except (RuntimeError, NotImplementedError):  # it has no storage of its own
                continue
    return list(found.values())


class Kernel:
    def __init__(self, ir: str) -> None:
        text, description = ir.encode(), ctypes.c_char_p()
        self._handle = ctypes.c_void_p()
        self._close = binding.library().kc_kernel_close
        binding.check(
            binding.library().kc_kernel_open(text, len(text), ctypes.byref(self._handle), ctypes.byref(description))
        )
        facts = json.loads(description.value or b"")
        self.file: str = facts["file"]
        self.line: int = facts["line"]
        self.flow: list[dict[str, Any]] = facts["flow"]
        self._parameters: list[str] = facts["parameters"]

    def __del__(self) -> None:
        self._close(self._handle)

    @functools.cached_property
    def _adopts_addresses(self) -> bool:
        """Decodes the kernel, the first time. Raises Unsupported."""
        answer = ctypes.c_bool()
        binding.check(binding.library().kc_kernel_decode(self._handle, ctypes.byref(answer)))
        return answer.value

    def _pack(self, arguments: Sequence[Any], whole_storage: bool) -> tuple["array.array[int]", bool]:
        """The library's form of the arguments, and whether a pointer among them is a bare address."""
        words, by_address = array.array("Q"), False
        for index, (kind, value) in enumerate(zip(self._parameters, arguments, strict=True)):
            if kind == "pointer" and isinstance(value, torch.Tensor):
                if not shadows.on_host(value):
                    raise ValueError(f"argument {index} is on {value.device}, but the executor needs CPU tensors")
                words.extend(_tensor_words(value, whole_storage))
                continue
            if kind == "float":
                words.frombytes(struct.pack("d", value))
            elif kind == "integer":
                words.append(operator.index(value) & _WORD_MASK)
            else:
                words.append(value.data_ptr() if hasattr(value, "data_ptr") else value or 0)
                by_address |= words[-1] != 0
            words.extend(_NOT_A_TENSOR)
        return words, by_address

    def launch(self, grid: Sequence[int], arguments: Sequence[Any], settings: Settings) -> list[int]:
        """Runs the whole grid, and returns the number of bytes stored through each argument."""
        if len(arguments) != len(self._parameters):
            raise TypeError(f"the kernel takes {len(self._parameters)} run-time arguments, but got {len(arguments)}")
        x, y, z = map(operator.index, grid)
        if max(abs(x), abs(y), abs(z)) >= 2**31:
            raise ValueError(f"the grid {(x, y, z)} is larger than CUDA allows")
        threads = settings.threads or torch.get_num_threads()
        signals = binding.Signals()
        with binding.lock:
            words, by_address = self._pack(arguments, settings.bounds == "storage")
            others = _live_tensors() if self._adopts_addresses or by_address else []
            for tensor in others:
                words.extend(_tensor_words(tensor, whole_storage=True))
            address, count = words.buffer_info()
            failure = binding.library().kc_kernel_launch(
                self._handle, address, count // _WORDS, x, y, z, threads, settings.patience, signals.should_stop
            )
        if signals.raised:
            raise signals.raised.pop()
        binding.check(failure)
        return words[_WORDS - 1 : len(arguments) * _WORDS : _WORDS].tolist()
