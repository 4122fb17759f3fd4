"""Lets code that was written for a GPU run on the CPU. Only the candidate and what it imports are told of one."""

import functools
import weakref
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

import kettlecorn.cpu
from kettlecorn.executor.kernel import NOMINAL_ADDRESS
from kettlecorn.private_torch import dispatch, half_products
from kettlecorn.worker.judge import cuda_stubs
from kettlecorn.worker.judge.callers import called_by_candidate

_FACTORIES = {torch.empty, torch.zeros, torch.ones, torch.full, torch.arange, torch.tensor, torch.empty_strided}
_FACTORIES |= {torch.rand, torch.randn, torch.randint, torch.linspace, torch.eye}
# With no keyword, only these have to do with devices.
_CONCERNED = {getattr(torch.Tensor, name) for name in ("cuda", "type", "data_ptr", "pin_memory", "to", "type_as")}
_CONCERNED |= _FACTORIES

# Storages that would be in the host's memory on a machine with a GPU, where no kernel could reach them.
_on_host: weakref.WeakValueDictionary[int, torch.UntypedStorage] = weakref.WeakValueDictionary()

_settings = SimpleNamespace(default_is_gpu=False)
_entered: list["Devices"] = []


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
        if not kwargs and function not in _CONCERNED and not dispatch.scoped_device(function):
            return function(*args)
        kwargs = dict(kwargs or {})
        if function is torch.Tensor.cuda:
            function, args, kwargs = torch.Tensor.to, (args[0], "cuda"), {}
        elif function is torch.Tensor.type and args[1:] and isinstance(args[1], str):
            args = (args[0], args[1].replace(".cuda.", "."), *args[2:])
        elif function is torch.Tensor.data_ptr and args[0].is_meta:
            return NOMINAL_ADDRESS + function(*args)  # 0 would reach a kernel as a null pointer, or as an int32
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
            and called_by_candidate()
        ):
            _on_host[id(result.untyped_storage())] = result.untyped_storage()
        return result


def _with_devices(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        with _entered[-1]:
            return function(*args, **kwargs)

    return call


def _claim_tensors_are_on_gpu() -> None:
    real_device: Any = torch.Tensor.device
    real_is_cpu: Any = torch.Tensor.is_cpu

    def device(tensor: torch.Tensor) -> Any:
        return cuda_stubs.GPU if called_by_candidate() and not is_on_host(tensor) else real_device.__get__(tensor)

    replacements = {
        "device": property(device),
        "is_cuda": property(lambda tensor: called_by_candidate() and not is_on_host(tensor)),
        "is_cpu": property(lambda tensor: is_on_host(tensor) if called_by_candidate() else real_is_cpu.__get__(tensor)),
        "get_device": lambda tensor: 0 if called_by_candidate() else -1,
        "record_stream": lambda tensor, stream: None,
    }
    for name, replacement in replacements.items():
        setattr(torch.Tensor, name, replacement)

    vars(torch)["set_default_device"] = lambda device: setattr(_settings, "default_is_gpu", "cuda" in str(device))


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
    _claim_tensors_are_on_gpu()
    cuda_stubs.install()
