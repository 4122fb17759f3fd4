"""Puts the executor where Triton expects a GPU: as its driver, its compiler and its autotuner's stopwatch."""

import contextlib
import dataclasses
import functools
import math
import time
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
import triton
from triton.backends.driver import DriverBase
from triton.compiler.compiler import ASTSource, CompiledKernel
from triton.compiler.compiler import compile as compile_for_gpu
from triton.runtime.autotuner import Autotuner
from triton.runtime.driver import driver
from triton.runtime.jit import JITFunction

from kettlecorn.executor.errors import Unsupported
from kettlecorn.executor.kernel import Kernel, Settings
from kettlecorn.private_torch.target import H100
from kettlecorn.private_triton import frontend, resources, shortcuts, variants
from kettlecorn.private_triton.arguments import flatten
from kettlecorn.target import GPU

# Triton keeps its compiled kernels by device, so the executor's never mix with a real GPU's.
_DEVICE = -1

# The function in which the autotuner makes its trial launches, taken before `install` can wrap it.
TRIAL_CODE = Autotuner._bench.__code__

_CHOSEN = "a configuration has compiled"

_PROPERTIES = {
    "max_shared_mem": GPU.shared_memory_per_block,
    "max_num_regs": GPU.registers_per_multiprocessor,
    "multiprocessor_count": GPU.multiprocessors,
    "warpSize": GPU.warp_size,
    "sm_clock_rate": H100.clock_rate,
    "mem_clock_rate": H100.memory_clock_rate,
    "mem_bus_width": H100.memory_bus_width,
}

_settings: Settings | None = None
_replaced: list[tuple[Any, str, Any]] = []


class _Metadata:
    def __init__(self, source: Any, options: Any, name: str) -> None:
        vars(self).update(vars(options), name=name, target=frontend.TARGET)
        self._source, self._options = source, options

    @functools.cached_property
    def shared(self) -> int:
        """Finding it out needs a partial compilation for the GPU."""
        return resources.shared_memory(self._source, self._options)


class ExecutorKernel(CompiledKernel):
    """What `kernel[grid](...)` and `kernel.warmup(...)` return."""

    module = None  # Triton's finaliser reads it, even of a kernel that did not compile

    def __init__(self, source: Any, options: Any) -> None:
        self.src, self.options = source, options
        # The hash also records the kernel's globals, which Triton checks at each launch.
        self.hash = source.hash()
        self.name, text, operations = variants.lower(source, options)
        self._needs_allocator = "tt.make_tensor_descriptor" in operations
        self._resources = resources.Resources(source, options, text, operations)
        self.asm = {"ttir": text}
        self.metadata = _Metadata(source, options, self.name)
        self.packed_metadata = self.function = None
        self.n_regs, self.n_spills, self.n_max_threads = 32, 0, GPU.threads_per_block
        self.loaded = Kernel(text, options.num_warps, options.launch_pdl)
        self._run = self._launch

    def _init_handles(self) -> None:
        self._resources.check(always_compile=_settings is not None and _settings.target_check)

    def launch_metadata(self, grid: Any, stream: Any, *arguments: Any) -> None:
        return None

    def _launch(self, *everything: Any) -> Sequence[float] | None:
        if _settings is None:
            raise RuntimeError("this kernel was compiled for the CPU executor, which has since been disabled")
        self._init_handles()
        resources.check_grid(everything[:3], self.metadata)
        if self._needs_allocator:
            frontend.check_allocator()
        return self.loaded.launch(everything[:3], ir_arguments(self, everything), _settings)


def ir_arguments(kernel: Any, launcher_arguments: Sequence[Any]) -> list[Any]:
    """The launcher takes the grid, six things of its own, and then all of the Python function's arguments."""
    as_pointers = not getattr(kernel.metadata, "tensordesc_meta", None)
    signature, values = kernel.src.signature.values(), launcher_arguments[9:]
    if len(values) != len(signature):
        raise TypeError(
            f"kernel `{kernel.name}` takes {len(signature)} arguments, constants included, but got {len(values)}"
        )
    return flatten(signature, values, as_pointers)


def _compile(src: Any, target: Any = None, options: dict[str, Any] | None = None, **_: Any) -> ExecutorKernel:
    source = src if isinstance(src, ASTSource) else frontend.source_from_file(src)
    if source.ext != "ttir":
        if isinstance(source, ASTSource):  # Gluon, whose faults of syntax, types and layouts need no GPU to show
            frontend.compile_until("llir", source, frontend.parse_options(options))
        raise Unsupported(f"the CPU executor runs Triton IR, not {source.ext}", source.ext)
    return ExecutorKernel(source, frontend.parse_options(options))


class _Event:
    def __init__(self, enable_timing: bool = True) -> None:
        self.time = 0.0

    def record(self) -> None:
        self.time = time.perf_counter()

    def elapsed_time(self, end: "_Event") -> float:
        return (end.time - self.time) * 1000


class _Driver(DriverBase):
    utils = types.SimpleNamespace(get_device_properties=lambda device: dict(_PROPERTIES))

    @classmethod
    def is_active(cls) -> bool:
        return True

    def map_python_to_cpp_type(self, ty: str) -> str:
        raise Unsupported("the CPU executor builds no C launcher", "a C launcher")

    def get_current_target(self) -> Any:
        return frontend.TARGET

    def get_active_torch_device(self) -> torch.device:
        return torch.device("cpu")

    def get_current_device(self) -> int:
        return _DEVICE

    def set_current_device(self, device: Any) -> None:
        """There is one device."""

    def get_current_stream(self, device: Any = None) -> int:
        return 0

    def get_device_capability(self, device: Any = None) -> tuple[int, int]:
        return divmod(int(frontend.TARGET.arch), 10)

    def get_benchmarker(self) -> Any:
        return triton.testing.do_bench

    def get_device_interface(self) -> Any:
        return types.SimpleNamespace(Event=_Event, synchronize=lambda: None)

    def get_empty_cache_for_benchmark(self) -> None:
        return None

    def clear_cache(self, cache: None) -> None:
        """Times on the executor say nothing of a GPU, with or without a cold cache."""


def _compiling_for_executor(original: Callable[..., Any]) -> Callable[..., Any]:
    def do_compile(function: Any, *arguments: Any) -> Any:
        function.compile = _compile
        try:
            return original(function, *arguments)
        finally:
            function.compile = compile_for_gpu

    return do_compile


def _choosing_first_that_compiles(original: Callable[..., Any]) -> Callable[..., Any]:
    def compile_only(call: Callable[[], None], quantiles: Any) -> list[float]:
        call()
        return [0.0] * 3

    def bench(tuner: Any, *arguments: Any, **keywords: Any) -> Any:
        # `nargs` is a new object for each call of the kernel.
        if tuner.nargs.get(_CHOSEN):
            return [math.inf] * 3
        inner = tuner.fn

        def check(*given: Any, **named: Any) -> None:
            inner.run(*given, **(named | {"warmup": True}))._init_handles()

        tuner.fn, tuner.do_bench = types.SimpleNamespace(run=check), compile_only
        try:
            times = original(tuner, *arguments, **keywords)
        finally:
            tuner.fn = inner
            del tuner.do_bench
        tuner.nargs[_CHOSEN] = times[0] == 0
        return times

    return bench


def _without_disk_cache(tuner: Any, key: Any, configs: Any, benchmark: Callable[[], None]) -> bool:
    benchmark()
    return False


def install(settings: Settings) -> None:
    global _settings
    _settings = settings
    if _replaced:
        return
    for owner, name, replacement in (
        (driver, "_active", _Driver()),
        (triton, "compile", _compile),
        (triton.compiler, "compile", _compile),
        (JITFunction, "_do_compile", _compiling_for_executor(JITFunction._do_compile)),
        (Autotuner, "_bench", _choosing_first_that_compiles(Autotuner._bench)),
        (Autotuner, "check_disk_cache", _without_disk_cache),
        *shortcuts.REPLACEMENTS,
    ):
        _replaced.append((owner, name, getattr(owner, name)))
        setattr(owner, name, replacement)


def uninstall() -> None:
    global _settings
    _settings = None
    while _replaced:
        setattr(*_replaced.pop())


def current_settings() -> Settings | None:
    return _settings


@contextlib.contextmanager
def changed_settings(**changes: Any) -> Iterator[None]:
    global _settings
    before = _settings
    _settings = before and dataclasses.replace(before, **changes)
    try:
        yield
    finally:
        _settings = before


def is_interpreting() -> bool:
    return bool(triton.knobs.runtime.interpret)
