"""Runs Triton kernels on CPU tensors, with checks that a GPU does not make. See docs/executor.md."""

from typing import Literal

from kettlecorn.executor import binding
from kettlecorn.executor.errors import KernelFault, Unsupported
from kettlecorn.executor.kernel import Settings
from kettlecorn.executor.shadows import check_initialised, mark_uninitialised, track_uninitialised
from kettlecorn.private_triton import backend

__all__ = [
    "KernelFault",
    "Unsupported",
    "check_initialised",
    "disable",
    "enable",
    "mark_uninitialised",
    "track_uninitialised",
    "warm_up",
]


def enable(
    *,
    threads: int | None = None,
    target_check: bool = False,
    bounds: Literal["tensor", "storage"] = "tensor",
    patience: float = 20.0,
) -> None:
    """Sends every Triton launch in this process to the executor. Call it again to change the settings.

    `threads` defaults to `torch.get_num_threads()`. `target_check` compiles each kernel for an H100, and not only
    those that may not fit it. `bounds` says whether a pointer must stay inside the tensor that it came from, or only
    inside that tensor's storage. `patience` is the processor time, in seconds, after which a `while` loop counts as
    endless.
    """
    if threads is not None and not (isinstance(threads, int) and 1 <= threads <= 4096):
        raise ValueError(f"threads must be None or an integer from 1 to 4096, not {threads!r}")
    if bounds not in ("tensor", "storage"):
        raise ValueError(f"bounds must be 'tensor' or 'storage', not {bounds!r}")
    if not patience > 0:
        raise ValueError(f"patience must be a positive number of seconds, not {patience!r}")
    if backend.is_interpreting():
        raise RuntimeError("TRITON_INTERPRET is set, so kernels would go to Triton's interpreter instead: unset it")
    binding.library()
    backend.install(Settings(threads, target_check, bounds, patience))


def disable() -> None:
    """Gives Triton back its own driver and compiler."""
    backend.uninstall()


def warm_up() -> None:
    """Does the one-off work of a first launch, for a process that is about to fork.

    It starts no thread, does not touch CUDA, and leaves Triton as it was.
    """
    from kettlecorn.executor import warm

    before = backend.current_settings()
    enable(threads=1)
    try:
        warm.run()
    finally:
        backend.uninstall() if before is None else backend.install(before)
