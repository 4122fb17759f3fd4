"""A kernel's IR, loaded into the executor."""

import array
import contextlib
import ctypes
import dataclasses
import functools
import gc
import json
import operator
import struct
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypedDict

import torch

from kettlecorn.executor import binding, shadows
from kettlecorn.executor.errors import GridTooLarge, KernelFault, Unsupported
from kettlecorn.target import GPU

_WORDS = 9  # in the library's `Argument`; the last is the number of bytes written
_NOT_A_TENSOR = (0,) * (_WORDS - 1)
_WORD_MASK = 2**64 - 1
NOMINAL_ADDRESS = 2**46  # of a storage that has no memory

# What the last launch wrote, if it let a dependent launch begin early.
_unfinished: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()


@dataclasses.dataclass(frozen=True)
class Settings:
    threads: int | None = None
    target_check: bool = False
    bounds: str = "tensor"
    patience: float = 20.0
    records_stores: bool = False  # for `shadows.logged_stores`
    addresses_only: bool = False  # a launch checks a few programs' addresses and touches no memory, which may be absent


class _Traits(NamedTuple):
    adopts_addresses: bool
    releases_dependents: bool


def _extent_words(tensor: torch.Tensor, base: int, settings: Settings) -> tuple[int, ...]:
    size = tensor.untyped_storage().nbytes()
    first = base + (int(tensor.storage_offset()) * tensor.element_size() if tensor.numel() else 0)
    begin, end = (base, base + size) if settings.bounds == "storage" else (first, first + shadows.span_bytes(tensor))
    return first, begin, end, base, size, tensor.element_size()


def _tensor_words(tensor: torch.Tensor, settings: Settings) -> tuple[int, ...]:
    storage = tensor.untyped_storage()
    shadow = shadows.shadow_of(tensor, storage).handle if shadows.in_use() or settings.records_stores else 0
    unfinished = bool(_unfinished) and storage in _unfinished
    return *_extent_words(tensor, storage.data_ptr(), settings), shadow, unfinished, 0


def _words_without_memory(tensor: torch.Tensor, settings: Settings) -> tuple[int, ...]:
    return *_extent_words(tensor, NOMINAL_ADDRESS, settings), 0, 0, 0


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


class Flow(TypedDict):
    """What a kernel may store through one argument."""

    target: int
    sources: list[int]  # the arguments whose loaded values reach it
    computes: bool  # it does more than move or cast them
    narrowest: int  # the bits of the narrowest float on the way


class Work(NamedTuple):
    """Bytes, and the operations of products. In the order of the library's `Tally`."""

    loaded: float
    stored: float
    on_tensor_cores: float
    off_tensor_cores: float
    wasted: float
    wasteful_line: float


class Kernel:
    def __init__(self, ir: str, warps: int = 4, is_dependent: bool = False) -> None:
        """`warps` and `is_dependent` are Triton's options `num_warps` and `launch_pdl`."""
        self._is_dependent = is_dependent
        text, description = ir.encode(), ctypes.c_char_p()
        self._handle = ctypes.c_void_p()
        self._close = binding.library().kc_kernel_close
        binding.check(
            binding.library().kc_kernel_open(
                text, len(text), warps, ctypes.byref(self._handle), ctypes.byref(description)
            )
        )
        facts = json.loads(description.value or b"")
        self.file: str = facts["file"]
        self.line: int = facts["line"]
        self.flow: list[Flow] = facts["flow"]
        self._parameters: list[str] = facts["parameters"]

    def __del__(self) -> None:
        self._close(self._handle)

    @functools.cached_property
    def _traits(self) -> _Traits:
        """Decodes the kernel, the first time. Raises Unsupported."""
        answers = ctypes.c_bool(), ctypes.c_bool()
        binding.check(binding.library().kc_kernel_decode(self._handle, *map(ctypes.byref, answers)))
        return _Traits(*(answer.value for answer in answers))

    def _pack(
        self, arguments: Sequence[Any], words_of: Callable[[torch.Tensor], Sequence[int]]
    ) -> tuple["array.array[int]", bool]:
        """The library's form of the arguments, and whether a pointer among them is a bare address."""
        words, by_address = array.array("Q"), False
        for kind, value in zip(self._parameters, arguments, strict=True):
            if kind == "pointer" and isinstance(value, torch.Tensor):
                words.extend(words_of(value))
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

    def launch(self, grid: Sequence[int], arguments: Sequence[Any], settings: Settings) -> Sequence[float] | None:
        """Runs the whole grid, and returns the number of bytes stored through each argument.

        With `addresses_only` they are upper bounds, or None if it may store to tensors that are not arguments.
        """
        if len(arguments) != len(self._parameters):
            raise TypeError(f"the kernel takes {len(self._parameters)} run-time arguments, but got {len(arguments)}")
        x, y, z = map(operator.index, grid)
        if max(abs(x), abs(y), abs(z)) >= 2**31:
            raise GridTooLarge(f"an axis of its grid is larger than CUDA allows: {(x, y, z)}")
        try:
            with binding.lock:
                return (self._check_addresses if settings.addresses_only else self._run)((x, y, z), arguments, settings)
        except ValueError as error:
            if any(map(operator.gt, (x, y, z), GPU.max_grid)):
                raise GridTooLarge(str(error)) from None
            raise

    def count(self, grid: Sequence[int], arguments: Sequence[Any]) -> Work:
        """What a launch would do. It touches no memory, which may be absent."""
        words, _ = self._pack(arguments, lambda tensor: _words_without_memory(tensor, Settings()))
        address, count = words.buffer_info()
        tallies = (ctypes.c_double * len(Work._fields))()
        with binding.lock:
            binding.check(binding.library().kc_kernel_count(self._handle, address, count // _WORDS, *grid, tallies))
        return Work(*tallies)

    def _check_addresses(self, grid: Sequence[int], arguments: Sequence[Any], settings: Settings) -> list[float] | None:
        words, by_address = self._pack(arguments, lambda tensor: _words_without_memory(tensor, settings))
        address, count = words.buffer_info()
        # An address that comes without its tensor has no bounds to check, but the grid has its limits all the same.
        unbounded = (KernelFault,) if by_address or self._traits.adopts_addresses else ()
        with contextlib.suppress(Unsupported, *unbounded):
            binding.check(binding.library().kc_kernel_check_addresses(self._handle, address, count // _WORDS, *grid))
        if unbounded:
            return None
        most, is_known = (ctypes.c_double * len(arguments))(), ctypes.c_bool()
        binding.check(
            binding.library().kc_kernel_capacity(self._handle, address, len(most), *grid, most, ctypes.byref(is_known))
        )
        return list(most) if is_known else None

    def _run(self, grid: Sequence[int], arguments: Sequence[Any], settings: Settings) -> list[int]:
        for index, value in enumerate(arguments):
            if isinstance(value, torch.Tensor) and not shadows.on_host(value):
                raise ValueError(f"argument {index} is on {value.device}, but the executor needs CPU tensors")
        if not self._is_dependent:
            _unfinished.clear()
        words, by_address = self._pack(arguments, lambda tensor: _tensor_words(tensor, settings))
        others = _live_tensors() if self._traits.adopts_addresses or by_address else []
        for tensor in others:
            words.extend(_tensor_words(tensor, dataclasses.replace(settings, bounds="storage")))
        address, count = words.buffer_info()
        threads, signals = settings.threads or torch.get_num_threads(), binding.Signals()
        options = threads, settings.patience, signals.should_stop, settings.records_stores
        failure = binding.library().kc_kernel_launch(self._handle, address, count // _WORDS, *grid, *options)
        _unfinished.clear()
        if signals.raised:
            raise signals.raised.pop()
        binding.check(failure)
        written = words[_WORDS - 1 : len(arguments) * _WORDS : _WORDS].tolist()
        if self._traits.releases_dependents:
            _unfinished.update(value.untyped_storage() for value, size in zip(arguments, written, strict=True) if size)
        return written
