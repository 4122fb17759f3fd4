"""The native instruments: digests, the GPU's timer, its launch log and its shared memory."""

import ctypes
import functools
import secrets
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from kettlecorn import native

FLUSH_BYTES = 256 << 20  # more than any L2 cache
_HOST_BYTES = 1 << 20
_LITTLE_BYTES = 64 << 20
_DIGEST_ROW = 1 << 12
_DIGEST_CHUNK = 1 << 26


def _bind(name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
    return ctypes.CFUNCTYPE(result, *parameters)((name, native.library()))


def _checked(name: str, *parameters: Any) -> Callable[..., None]:
    function = _bind(name, ctypes.c_char_p, *parameters)

    def call(*arguments: Any) -> None:
        if error := function(*arguments):
            raise RuntimeError(error.decode())

    return call


_U64, _POINTER = ctypes.c_uint64, ctypes.c_void_p
_digest = _bind("kc_digest", _U64, _POINTER, _U64)
_digest_dictionaries = ctypes.PYFUNCTYPE(None, _POINTER, _POINTER, _U64, _POINTER)(
    ("kc_digest_dictionaries", native.library())
)
_timer_flush = _checked("kc_timer_flush", _U64, _U64)
_timer_start = _checked("kc_timer_start")
_timer_stop = _checked("kc_timer_stop")
_timer_read = _checked("kc_timer_read", _POINTER)
_log_start = _checked("kc_launch_log_start", ctypes.c_char_p)
_log_take = _bind("kc_launch_log_take", ctypes.c_char_p)
# Taken before the monitor hooks it, so that our own waits do not count as the candidate's.
wait_for_gpu = torch.cuda.synchronize
map_device_memory = _checked("kc_device_memory_map", _POINTER, _U64, _POINTER)
unmap_device_memory = _checked("kc_device_memory_unmap", _U64, _U64)
# Each queues work that must be over before a timed call starts.
before_timer: list[Callable[[], None]] = []


def bytes_of(storage: torch.UntypedStorage) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def on_host_if_small(tensor: torch.Tensor) -> torch.Tensor:
    """One copy is quicker than several kernels: each must first be loaded, and waits for other workers' kernels."""
    width = min(tensor.element_size(), 4)  # a small tensor's copy in float64 is small too
    return tensor.cpu() if tensor.is_cuda and tensor.numel() * width <= _HOST_BYTES else tensor


@functools.cache
def _odd_factors() -> torch.Tensor:
    return (
        torch.randint(2**30, (_DIGEST_ROW,), generator=torch.Generator().manual_seed(1), device="cpu") * 2 + 1
    ).cuda()


def _digest_on_gpu(data: torch.Tensor) -> int:
    """A sum of words with factors that depend on their places, so only a few numbers leave the GPU."""
    words = data.view(torch.int32) if len(data) % 4 == 0 and data.storage_offset() % 4 == 0 else data
    rows, rest = divmod(len(words), _DIGEST_ROW)
    body = words[: rows * _DIGEST_ROW].view(rows, _DIGEST_ROW)
    sums = [(part * _odd_factors()).sum(1) for part in body.split(_DIGEST_CHUNK // _DIGEST_ROW) if rows]
    if rest:
        sums.append((words[-rest:] * _odd_factors()[:rest]).sum(0, keepdim=True))
    found = torch.cat(sums).cpu()
    return int(_digest(found.data_ptr(), found.nbytes))


def digest(storage: torch.UntypedStorage) -> int:
    """Changes when the bytes do. On a GPU it first waits for every stream."""
    if storage.nbytes() == 0 or storage.device.type == "meta":
        return 0
    if storage.device.type == "cpu":
        return int(_digest(storage.data_ptr(), storage.nbytes()))
    wait_for_gpu()
    data = on_host_if_small(bytes_of(storage))
    return _digest_on_gpu(data) if data.is_cuda else int(_digest(data.data_ptr(), data.nbytes))


def digest_values(tensor: torch.Tensor) -> int:
    """The digest of a tensor's own elements, in order."""
    tensor = tensor.detach().contiguous()
    return digest((tensor if tensor.nbytes == tensor.untyped_storage().nbytes() else tensor.clone()).untyped_storage())


def digests_of(dictionaries: Sequence[dict[str, Any]]) -> Callable[[], list[int]]:
    """A function whose numbers change when the dictionaries hold other objects."""
    array: Any = ctypes.py_object * len(dictionaries)
    objects = array(*dictionaries)
    digests = (_U64 * len(dictionaries))()
    arguments = ctypes.pythonapi.PyDict_Next, objects, len(objects), digests

    def now() -> list[int]:
        _digest_dictionaries(*arguments)
        return digests[:]

    return now


@functools.cache
def _flush_buffer() -> torch.Tensor:
    return torch.empty(FLUSH_BYTES, dtype=torch.uint8, device="cuda")


def shift_allocations() -> torch.Tensor:
    """While it is held, small tensors land at other addresses. A short kernel's time depends on those."""
    return torch.empty(512 * (1 + secrets.randbelow(2047)), dtype=torch.uint8, device="cuda")


def prepare_timer() -> None:
    """Allocates what `time_call` needs, for which the driver may keep a worker waiting."""
    _flush_buffer()
    shift_allocations()


def free_cached_memory() -> None:
    """Unless there is little. The driver frees memory, and makes contexts, for one worker at a time."""
    if torch.cuda.memory_reserved() - torch.cuda.memory_allocated() > _LITTLE_BYTES:
        torch.cuda.empty_cache()


def time_call(call: Callable[[], Any], afterwards: Callable[[Any], None]) -> float:
    """Milliseconds on the GPU from a cold cache. What `afterwards` does with the result is queued right behind it."""
    milliseconds = ctypes.c_float()
    _timer_flush(_flush_buffer().data_ptr(), FLUSH_BYTES)
    for queue in before_timer:
        queue()
    _timer_start()
    result = call()
    _timer_stop()
    afterwards(result)
    _timer_read(ctypes.byref(milliseconds))
    return milliseconds.value


def loaded_libraries() -> set[str]:
    lines = Path("/proc/self/maps").read_text().splitlines()
    return {line[line.index("/") :] for line in lines if ".so" in line and "/" in line}


def start_launch_log() -> None:
    """Uses the CUPTI that torch has loaded."""
    _log_start(next((path for path in loaded_libraries() if "/libcupti.so" in path), "libcupti.so").encode())


def take_launches() -> list[str]:
    """The names of the kernels launched on the GPU since the last call."""
    names: list[str] = _log_take().decode(errors="replace").splitlines()
    return names
