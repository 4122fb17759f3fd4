"""Lets code that was written for a GPU run on the CPU. Only the candidate and what it imports are told of one."""

import contextlib
import functools
import sys
import weakref
from collections.abc import Callable
from types import FrameType, SimpleNamespace
from typing import Any

import torch
import triton
from torch.overrides import TorchFunctionMode

import kettlecorn.cpu
from kettlecorn.private_torch import dispatch, half_products
from kettlecorn.private_torch.target import H100

_GPU = torch.device("cuda", 0)
_FACTORIES = {torch.empty, torch.zeros, torch.ones, torch.full, torch.arange, torch.tensor, torch.empty_strided}
_FACTORIES |= {torch.rand, torch.randn, torch.randint, torch.linspace, torch.eye}

# Storages that would be in the host's memory on a machine with a GPU, where no kernel could reach them.
_on_host: weakref.WeakValueDictionary[int, torch.UntypedStorage] = weakref.WeakValueDictionary()

# These choose what to run by a tensor's device, and so must know the real one.
_NOT_THE_CANDIDATE = {"torch", "torchvision", "triton", "kettlecorn", "task"}

_settings = SimpleNamespace(default_is_gpu=False)
_entered: list["Devices"] = []


def is_candidate_code(frame: FrameType) -> bool:
    """Whether the frame runs the candidate's file, or a module that it may have imported."""
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return package == "candidate" or ("candidate" in sys.modules and package not in _NOT_THE_CANDIDATE)


def _called_by_candidate() -> bool:
    return is_candidate_code(sys._getframe(2))


def is_on_host(tensor: torch.Tensor) -> bool:
    return bool(_on_host) and tensor.layout == torch.strided and id(tensor.untyped_storage()) in _on_host


def forget_hosts() -> None:
    """What a constructor made has moved to the device with its model."""
    _on_host.clear()


class Devices(TorchFunctionMode):
    """Inside it, whatever asks for a GPU gets `device`."""

    def __init__(self, device: str) -> None:
        super().__init__()
        self._device = torch.device(device)

    def __enter__(self) -> "Devices":
        _entered.append(self)
        super().__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        super().__exit__(*error)
        _entered.pop()

    def _mapped(self, value: Any) -> Any:
        is_gpu = isinstance(value, str | torch.device) and str(value).partition(":")[0] == "cuda"
        return self._device if is_gpu or type(value) is int else value

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if function is torch.Tensor.cuda:
            function, args, kwargs = torch.Tensor.to, (args[0], "cuda"), {}
        elif function is torch.Tensor.pin_memory:
            return args[0]
        kwargs.pop("pin_memory", None)
        if kwargs.get("device") is None and (scoped := dispatch.scoped_device(function)) and scoped.type == "cuda":
            kwargs["device"] = scoped
        if "device" in kwargs:
            kwargs["device"] = self._mapped(kwargs["device"])
        if function is torch.Tensor.to:
            args = (args[0], *map(self._mapped, args[1:2]), *args[2:])
            moves = "device" in kwargs or any(isinstance(arg, torch.device | torch.Tensor) for arg in args[1:2])
            if moves and is_on_host(args[0]):
                args = (args[0].clone(), *args[1:])
        elif function is torch.Tensor.type_as and is_on_host(args[0]):
            args = (args[0].clone(), *args[1:])
        result = function(*args, **kwargs)
        if (
            function in _FACTORIES
            and not _settings.default_is_gpu
            and kwargs.get("device") is None
            and kwargs.get("out") is None
            and not (function is torch.tensor and args and isinstance(args[0], torch.Tensor))  # it keeps the device
            and _called_by_candidate()
        ):
            _on_host[id(result.untyped_storage())] = result.untyped_storage()
        return result


def _with_devices(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        with _entered[-1]:
            return function(*args, **kwargs)

    return call


class Stream:
    """Work runs at once; only which stream is current is kept, for the rule on streams."""

    cuda_stream = 0
    device = _GPU

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._outer: list[Stream] = []

    def __enter__(self) -> "Stream":
        self._outer.append(_streams.current)
        _streams.current = self
        return self

    def __exit__(self, *error: object) -> None:
        _streams.current = self._outer.pop()

    def synchronize(self) -> None: ...

    def wait_stream(self, stream: "Stream") -> None: ...

    def wait_event(self, event: "Event") -> None: ...

    def record_event(self, event: "Event | None" = None) -> "Event":
        return event or Event()


class Event:
    def __init__(self, *args: Any, **kwargs: Any) -> None: ...

    def record(self, stream: Stream | None = None) -> None: ...

    def wait(self, stream: Stream | None = None) -> None: ...

    def synchronize(self) -> None: ...

    def elapsed_time(self, end: "Event") -> float:
        return 1.0


_streams = SimpleNamespace(default=Stream())
_streams.current = _streams.default


def _no_graphs(*args: Any, **kwargs: Any) -> None:
    raise kettlecorn.cpu.Unsupported("CUDA graphs need a GPU", "CUDA graphs")


def _constant(value: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: value


def _for_candidate(value: Any, otherwise: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **kwargs: value if _called_by_candidate() else otherwise(*args, **kwargs)


def _claim_an_accelerator() -> None:
    """`torch.accelerator` is `torch.cuda` under names that suit any vendor."""
    functions = vars(torch.accelerator)
    answers = {"is_available": True, "device_count": 1, "current_accelerator": torch.device("cuda")}
    answers |= {"current_device_index": 0, "set_device_index": None, "device_index": contextlib.nullcontext()}
    functions.update({name: _for_candidate(value, functions[name]) for name, value in answers.items()})
    functions.update(synchronize=lambda device=None: torch.cuda.synchronize(), current_stream=torch.cuda.current_stream)


def _claim_a_gpu() -> None:
    real_device: Any = torch.Tensor.device
    real_is_cpu: Any = torch.Tensor.is_cpu

    def device(tensor: torch.Tensor) -> Any:
        return _GPU if _called_by_candidate() and not is_on_host(tensor) else real_device.__get__(tensor)

    replacements = {
        "device": property(device),
        "is_cuda": property(lambda tensor: _called_by_candidate() and not is_on_host(tensor)),
        "is_cpu": property(
            lambda tensor: is_on_host(tensor) if _called_by_candidate() else real_is_cpu.__get__(tensor)
        ),
        "get_device": lambda tensor: 0 if _called_by_candidate() else -1,
        "record_stream": _constant(None),
    }
    for name, replacement in replacements.items():
        setattr(torch.Tensor, name, replacement)

    vars(torch)["set_default_device"] = lambda device: setattr(_settings, "default_is_gpu", "cuda" in str(device))
    triton.runtime.driver.active.get_active_torch_device = _constant(_GPU)

    functions = vars(torch.cuda)
    functions.update({name: _constant(None) for name in ("set_device", "synchronize", "empty_cache", "init")})
    functions.update({name: getattr(torch, name) for name in ("FloatTensor", "HalfTensor", "LongTensor", "IntTensor")})
    functions.update(
        is_available=_for_candidate(True, _constant(False)),
        device_count=_for_candidate(1, _constant(0)),
        current_device=_constant(0),
        mem_get_info=_constant((H100.total_memory, H100.total_memory)),
        is_bf16_supported=_constant(True),
        is_current_stream_capturing=_constant(False),
        get_device_properties=_constant(H100),
        get_device_capability=_constant((H100.major, H100.minor)),
        get_device_name=_constant(H100.name),
        device=_constant(contextlib.nullcontext()),
        device_of=_constant(contextlib.nullcontext()),
        Stream=Stream,
        Event=Event,
        stream=lambda stream: stream or contextlib.nullcontext(),
        set_stream=lambda stream: setattr(_streams, "current", stream),
        current_stream=lambda device=None: _streams.current,
        default_stream=lambda device=None: _streams.default,
        CUDAGraph=_no_graphs,
        make_graphed_callables=_no_graphs,
    )

    real_autocast = torch.autocast.__init__

    def autocast(self: Any, device_type: str, dtype: Any = None, *args: Any, **kwargs: Any) -> None:
        real_autocast(self, "cpu", dtype or (torch.float16 if device_type == "cuda" else None), *args, **kwargs)

    torch.autocast.__init__ = autocast  # type: ignore[method-assign]


def map_devices() -> None:
    """For the rest of this process's life."""
    half_products.widen_where_slow()
    if not _entered:
        dispatch.around_callbacks(_with_devices)
    Devices("cpu").__enter__()


def enable(**executor_options: Any) -> None:
    """For the rest of this process's life, Triton runs on the executor and the candidate sees a GPU."""
    kettlecorn.cpu.enable(**executor_options)
    map_devices()
    _claim_a_gpu()
    _claim_an_accelerator()
