"""`torch.cuda` and `torch.accelerator` for a machine with no GPU: they describe an H100, and work runs at once."""

import contextlib
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
import triton

import kettlecorn.cpu
from kettlecorn import target
from kettlecorn.private_torch.target import H100, follow_torch_cuda
from kettlecorn.worker.judge.callers import called_by_candidate

GPU = torch.device("cuda", 0)


class Stream:
    """Work runs at once; only which stream is current is kept, for the rule on streams."""

    cuda_stream = priority = 0
    device = GPU

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._outer: list[Stream] = []

    def __enter__(self) -> "Stream":
        self._outer.append(_streams.current)
        _streams.current = self
        return self

    def __exit__(self, *error: object) -> None:
        _streams.current = self._outer.pop()

    def synchronize(self) -> None: ...

    def query(self) -> bool:
        return True

    def wait_stream(self, stream: "Stream") -> None: ...

    def wait_event(self, event: "Event") -> None: ...

    def record_event(self, event: "Event | None" = None) -> "Event":
        return event or Event()


class Event:
    def __init__(self, *args: Any, **kwargs: Any) -> None: ...

    def record(self, stream: Stream | None = None) -> None: ...

    def wait(self, stream: Stream | None = None) -> None: ...

    def synchronize(self) -> None: ...

    def query(self) -> bool:
        return True

    def elapsed_time(self, end: "Event") -> float:
        return 1.0


_streams = SimpleNamespace(default=Stream())
_streams.current = _streams.default


def _no_graphs(*args: Any, **kwargs: Any) -> None:
    raise kettlecorn.cpu.Unsupported("CUDA graphs need a GPU", "CUDA graphs")


# What is a class in torch stays one: libraries subclass these, and name them in annotations such as `CUDAGraph | None`.
class CUDAGraph:
    __init__ = _no_graphs


class _OnDevice(contextlib.nullcontext[None]):
    def __init__(self, device: Any = None) -> None:
        super().__init__()


def _constant(value: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: value


def _for_candidate(value: Any, otherwise: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **kwargs: value if called_by_candidate() else otherwise(*args, **kwargs)


def _claim_an_accelerator() -> None:
    """`torch.accelerator` is `torch.cuda` under names that suit any vendor."""
    functions = vars(torch.accelerator)
    answers = {"is_available": True, "device_count": 1, "current_accelerator": torch.device("cuda")}
    answers |= {"current_device_index": 0, "set_device_index": None}
    functions.update({name: _for_candidate(value, functions[name]) for name, value in answers.items()})
    functions.update(device_index=_OnDevice, current_stream=torch.cuda.current_stream)
    functions.update(synchronize=lambda device=None: torch.cuda.synchronize())


def install() -> None:
    triton.runtime.driver.active.get_active_torch_device = _constant(GPU)

    functions = vars(torch.cuda)
    functions.update({name: _constant(None) for name in ("set_device", "synchronize", "empty_cache", "init")})
    functions.update(
        {name: getattr(torch, name) for name in functions if name.endswith("Tensor") and name in vars(torch)}
    )
    functions.update(
        is_available=_for_candidate(True, _constant(False)),
        device_count=_for_candidate(1, _constant(0)),
        current_device=_constant(0),
        mem_get_info=_constant((H100.total_memory, H100.total_memory)),
        is_bf16_supported=_constant(True),
        is_current_stream_capturing=_constant(False),
        get_device_properties=_constant(
            SimpleNamespace(**vars(H100), shared_memory_per_multiprocessor=target.GPU.shared_memory_per_multiprocessor)
        ),
        get_device_capability=_constant((H100.major, H100.minor)),
        get_device_name=_constant(H100.name),
        device=_OnDevice,
        device_of=_OnDevice,
        Stream=Stream,
        Event=Event,
        stream=lambda stream: stream or contextlib.nullcontext(),
        set_stream=lambda stream: setattr(_streams, "current", stream),
        current_stream=lambda device=None: _streams.current,
        default_stream=lambda device=None: _streams.default,
        CUDAGraph=CUDAGraph,
        make_graphed_callables=_no_graphs,
    )

    _claim_an_accelerator()
    follow_torch_cuda()

    real_autocast = torch.autocast.__init__

    def autocast(self: Any, device_type: str, dtype: Any = None, *args: Any, **kwargs: Any) -> None:
        real_autocast(self, "cpu", dtype or (torch.float16 if device_type == "cuda" else None), *args, **kwargs)

    torch.autocast.__init__ = autocast  # type: ignore[method-assign]
