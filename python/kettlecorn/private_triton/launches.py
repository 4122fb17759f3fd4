"""Lets a hook see every kernel launch, on the executor and on a GPU."""

import contextlib
import dataclasses
import sys
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from triton.compiler.compiler import CompiledKernel

from kettlecorn.executor.kernel import Flow, Kernel
from kettlecorn.private_triton.backend import TRIAL_CODE, ExecutorKernel, ir_arguments
from kettlecorn.ptx import narrowest_float

_RUN = CompiledKernel.run


@dataclasses.dataclass
class Launch:
    name: str
    grid: tuple[int, int, int]
    arguments: list[Any]  # those of the IR, in its order: tensors and scalars
    file: str
    line: int
    tuning: bool  # one of the autotuner's trials
    flow: list[Flow]  # for each argument that may be stored to; shared between launches
    compiled: Any = None  # Triton's kernel, or the executor's
    written: Sequence[float] | None = None  # what `Kernel.launch` returned, once the executor has run the launch


Hook = Callable[[Launch], contextlib.AbstractContextManager[Any]]

_hooks: list[Hook] = []
_facts: weakref.WeakKeyDictionary[Any, tuple[str, int, list[Flow] | None]] = weakref.WeakKeyDictionary()


def kernel_of(compiled: Any) -> Kernel:
    """Raises KeyError or ValueError if it has no Triton IR that the executor can read."""
    if isinstance(compiled, ExecutorKernel):
        return compiled.loaded
    return Kernel(compiled.asm["ttir"], compiled.metadata.num_warps)


def _facts_of(compiled: Any) -> tuple[str, int, list[Flow] | None]:
    if compiled not in _facts:
        try:
            kernel = kernel_of(compiled)
            _facts[compiled] = kernel.file, kernel.line, kernel.flow
        except (KeyError, ValueError):  # it was written in Gluon, or given as PTX
            _facts[compiled] = "", 0, None
    return _facts[compiled]


def _any_flow(compiled: Any, arguments: list[Any]) -> list[Flow]:
    tensors = [index for index, value in enumerate(arguments) if hasattr(value, "data_ptr")]
    narrowest = narrowest_float(compiled.asm.get("ptx", "").encode())
    return [{"target": index, "sources": tensors, "computes": True, "narrowest": narrowest} for index in tensors]


def _is_tuning() -> bool:
    frame = sys._getframe().f_back
    while frame is not None and frame.f_code is not TRIAL_CODE:
        frame = frame.f_back
    return frame is not None


def _observed_run(compiled: Any) -> Callable[..., None]:
    run = _RUN.fget(compiled)

    def observed(*everything: Any) -> None:
        file, line, flow = _facts_of(compiled)
        arguments = ir_arguments(compiled, everything)
        flow = _any_flow(compiled, arguments) if flow is None else flow
        launch = Launch(compiled.name, everything[:3], arguments, file, line, _is_tuning(), flow, compiled)
        with contextlib.ExitStack() as stack:
            for hook in _hooks:
                stack.enter_context(hook(launch))
            launch.written = run(*everything)

    return observed


def observe(hook: Hook) -> contextlib.ExitStack:
    """From now on, enters `hook(launch)` around each launch. Close the result, or use it in a `with`, to stop."""

    def stop() -> None:
        _hooks.remove(hook)
        if not _hooks:
            CompiledKernel.run = _RUN

    _hooks.append(hook)
    CompiledKernel.run = property(_observed_run)
    stopper = contextlib.ExitStack()
    stopper.callback(stop)
    return stopper
