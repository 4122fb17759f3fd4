"""Seeing every operator that PyTorch runs."""

import functools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _device
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
_SEQUENCES = (list, tuple)
_SCALARS = frozenset({int, float, bool, type(None)})  # most of an operator's arguments


@dataclass(frozen=True)
class Operator:
    name: str  # such as "add_", without the overload
    run: Callable[..., Any]
    is_view: bool  # it changes no memory, and returns none that is new
    written: tuple[tuple[int, str], ...]  # the place and name of each argument that it writes to
    is_pointwise: bool

    def targets(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[torch.Tensor]:
        return tensors_in([args[i] if i < len(args) else kwargs.get(name) for i, name in self.written])


@functools.cache
def _describe(function: Any) -> Operator:
    schema = function._schema
    written = [(i, a.name) for i, a in enumerate(schema.arguments) if a.alias_info and a.alias_info.is_write]
    name = schema.name.partition("::")[2]
    is_view = function.is_view or torch.Tag.inplace_view in function.tags or name == "_unsafe_view"
    return Operator(name, function, is_view, tuple(written), torch.Tag.pointwise in function.tags)


def _has_kernel(function: Any, key: Any) -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(function.name(), key))


@functools.cache
def _is_composite(function: Any) -> bool:
    return _has_kernel(function, _COMPOSITE) and not _has_kernel(function, torch._C.DispatchKey.CPU)


def _runs_fused(function: Any, args: Any) -> bool:
    """RMSNorm is composite on the CPU and one kernel on a GPU. Opened up, it would differ from a timed call."""
    return _has_kernel(function, torch._C.DispatchKey.CUDA) and any(tensor.is_cuda for tensor in tensors_in(args))


def _python_kernel_key(function: Any) -> Any:
    """The key under which a custom operator has a body in Python, or None."""
    name = function.name().replace("::", "/")
    for key in ("CUDA", "CPU", "CompositeExplicitAutograd"):
        if f"{name}/{key}" in torch.library._impls:
            return torch._C.DispatchKey.CUDA if key == "CUDA" else torch._C.DispatchKey.CPU
    return None


def tensors_in(value: Any) -> list[torch.Tensor]:
    """The tensors in an operator's arguments or results."""
    if isinstance(value, torch.Tensor):
        return [value]
    found = []
    for item in value if isinstance(value, _SEQUENCES) else value.values() if isinstance(value, dict) else ():
        if type(item) not in _SCALARS:
            found += tensors_in(item)
    return found


def is_wrapper(tensor: torch.Tensor) -> bool:
    """Whether it is of a subclass that keeps its values elsewhere than in its own storage."""
    return type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


class OperatorMode(TorchDispatchMode):
    """Inside `with`, this thread's operators go to `handle`. Composite and custom ones are opened up first."""

    supports_higher_order_operators = True
    skips_fakes = False  # on meta tensors, a custom operator runs its real body if that is in Python

    def handle(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

    def after_fake(self) -> None:
        """Called when a custom operator has given only the shapes of its results."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # nothing is compiled under these modes, and the guard against it is slow

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function.namespace in ("prim", "c10d"):  # collectives.py sees the second
            return function(*args, **kwargs)
        if function.namespace == "higher_order":  # such as a launch through `torch.library.wrap_triton`
            with self:
                return function.dispatch(torch._C.DispatchKey.CPU, *args, **kwargs)
        if _is_composite(function) and not _runs_fused(function, args):
            with self:
                return function._op_dk(_COMPOSITE, *args, **kwargs)
        if function.namespace in ("aten", "prims", "symm_mem"):
            return self.handle(_describe(function), args, kwargs)
        devices = {tensor.device.type for tensor in tensors_in((args, kwargs))}
        keys = torch._C.DispatchKey
        # Where a GPU is emulated, an operator that is defined only for one gets CPU tensors.
        for_gpu = "cuda" in devices or (_has_kernel(function, keys.CUDA) and not _has_kernel(function, keys.CPU))
        key = keys.Meta if "meta" in devices else keys.CUDA if for_gpu else keys.CPU
        if key == keys.Meta and self.skips_fakes:
            key = _python_kernel_key(function) or key
        with self:
            result = function.redispatch(torch._C.DispatchKeySet(key), *args, **kwargs)
        if key == keys.Meta:
            self.after_fake()
        return result


@contextmanager
def unobserved() -> Iterator[None]:
    """Operators inside it pass by every mode and tensor subclass."""
    with _disable_current_modes(), torch._C.DisableTorchFunction():
        yield


def unhooked() -> Any:
    """Inside `with`, functions pass by every `TorchFunctionMode`, which costs more than a small operator does."""
    return torch._C.DisableTorchFunction()


@contextmanager
def without_modes() -> Iterator[None]:
    """Operators inside it pass by the modes that are on now. Tensor subclasses, and modes that it enters, work."""
    with ExitStack() as stack:
        stack.enter_context(_disable_current_modes())
        for _ in range(torch._C._len_torch_function_stack()):
            stack.enter_context(torch.overrides._pop_mode_temporarily())
        yield


def around_callbacks(surround: Callable[[Callable[..., Any]], Callable[..., Any]]) -> None:
    """From now on, `surround` decorates backward passes and the bodies of newly defined custom operators.

    PyTorch calls both from inside one of its functions, where it has taken every `TorchFunctionMode` off.
    """
    register = torch.library.Library.impl

    @functools.wraps(register)
    def impl(library: Any, op_name: Any, fn: Any, *args: Any, **kwargs: Any) -> Any:
        is_custom = library.ns not in ("aten", "prims") and fn is not torch.library.fallthrough_kernel
        return register(library, op_name, surround(fn) if is_custom else fn, *args, **kwargs)

    torch.library.Library.impl = impl  # type: ignore[assignment]
    vars(torch.autograd)["_engine_run_backward"] = surround(vars(torch.autograd)["_engine_run_backward"])


def scoped_device(function: Any) -> torch.device | None:
    """The device that `with torch.device(...)` gives the result of `function`, if any."""
    device = _device.CURRENT_DEVICE
    return device if device is not None and function in _device._device_constructors() else None


def import_shape_functions() -> None:
    """Operators on meta tensors import this on first use, which takes seconds."""
    import torch._dynamo  # noqa: F401


def count_gpus_without_nvml() -> None:
    """For a process that is about to start CUDA. NVML would attach itself to the GPU too, behind the driver's lock."""
    torch.cuda._cached_device_count = torch._C._cuda_getDeviceCount()


def when_cuda_starts(callback: Callable[[], Any]) -> None:
    torch.cuda._lazy_call(callback)


def keep_gpu_busy(cycles: int) -> None:
    torch.cuda._sleep(cycles)


def has_forward_hooks(module: torch.nn.Module) -> bool:
    return bool(module._forward_hooks or module._forward_pre_hooks)
