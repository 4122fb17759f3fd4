"""Triton's compile step: getting ready for it, surrounding it, and leaving it out."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from triton.backends.nvidia import driver as nvidia
from triton.runtime import cache
from triton.runtime.jit import JITFunction

# What builds Triton's C modules: from a text in 3.6, and from a file in 3.9.
_BUILDER = "compile_module_from_src" if hasattr(nvidia, "compile_module_from_src") else "compile_module_from_file"

_built: dict[str, Any] = {}
_build = getattr(nvidia, _BUILDER)


def _build_once(**options: Any) -> Any:
    source = options.get("src") or options["src_path"]
    if options.get("name") == "__triton_launcher":  # 3.6 builds one for each signature, which -O3 only slows down
        options["ccflags"] = ["-O1"]
    if source not in _built:
        _built[source] = _build(**options)
    return _built[source]


def warm_up_gpu() -> None:
    """Work that each forked worker would repeat: hashing Triton's binaries, and building its bridge to the driver."""
    cache.triton_key()
    setattr(nvidia, _BUILDER, _build_once)
    with contextlib.suppress(Exception):  # a worker meets the same trouble, and reports it
        nvidia.CudaUtils()


def around_compiling(surround: Callable[[], contextlib.AbstractContextManager[None]]) -> None:
    """From now on, a kernel and its launcher are compiled inside `surround()`."""

    def surrounded(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            with surround():
                return function(*args, **kwargs)

        return call

    JITFunction._do_compile = surrounded(JITFunction._do_compile)
    setattr(nvidia, _BUILDER, surrounded(getattr(nvidia, _BUILDER)))


@contextlib.contextmanager
def without_kernels() -> Iterator[None]:
    """Launches inside it do nothing."""
    real, JITFunction.run = JITFunction.run, lambda *args, **kwargs: None
    try:
        yield
    finally:
        JITFunction.run = real
