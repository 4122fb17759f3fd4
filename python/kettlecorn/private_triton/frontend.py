"""Triton's own front end, run for an H100 that is not there. It touches no cache."""

import dataclasses
import threading
import warnings
from typing import Any

from triton._C.libtriton import ir, passes
from triton.backends.compiler import GPUTarget
from triton.compiler.compiler import IRSource, filter_traceback, make_backend
from triton.runtime import _allocation

from kettlecorn.private_triton import float8
from kettlecorn.target import GPU

TARGET = GPUTarget("cuda", 10 * GPU.major + GPU.minor, GPU.warp_size)

# Before Hopper, Triton itself turns tensor descriptors into plain loads and stores.
_CAPABILITY_WITHOUT_DESCRIPTORS = 80

_this_thread = threading.local()


def _context(backend: Any) -> Any:
    """Loading the dialects takes as long as a small kernel does, so a thread's kernels share one context."""
    if not hasattr(_this_thread, "context"):
        context = ir.context()
        ir.load_dialects(context)
        backend.load_dialects(context)
        _this_thread.context = context
    return _this_thread.context


def parse_options(options: dict[str, Any] | None) -> Any:
    return make_backend(TARGET).parse_options(dict(options or {}))


def source_from_file(path: str) -> Any:
    backend = make_backend(TARGET)
    context = _context(backend)
    source = IRSource(path, context, backend)
    source.module.context = context
    return source


def _module(source: Any, options: Any, backend: Any, **replaced: Any) -> Any:
    if isinstance(source, IRSource):
        return source.module
    # Outside debug mode the overflow checks are built, at some cost, and then thrown away.
    options = dataclasses.replace(options, sanitize_overflow=options.sanitize_overflow and options.debug)
    functions = backend.get_codegen_implementation(options) | replaced
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return source.make_ir(TARGET, options, functions, backend.get_module_map(), _context(backend))
    except Exception as error:
        filter_traceback(error)
        raise


def lower(source: Any, options: Any) -> tuple[str, str, set[str]]:
    """The kernel's name; its IR, with no block pointers or descriptors left; and the operations that it had before."""
    backend = make_backend(TARGET)
    module = _module(source, options, backend, convert_custom_types=float8.convert)
    operations = set()
    module.walk(lambda operation: operations.add(operation.get_name()))
    module = backend.make_ttir(module, {}, options, _CAPABILITY_WITHOUT_DESCRIPTORS)
    manager = ir.pass_manager(module.context)
    passes.common.add_licm(manager)
    manager.run(module, "hoist")
    return module.get_entry_func_name(), str(module), operations


def check_allocator() -> None:
    """On a GPU a kernel that makes descriptors needs scratch memory. Raises Triton's error if it could get none."""
    allocator = _allocation._allocator.get()
    if isinstance(allocator, _allocation.NullAllocator):
        allocator(128, 128, None)


def compile_until(last_stage: str, source: Any, options: Any) -> tuple[Any, dict[str, Any]]:
    """Compiles for the GPU, and returns what `last_stage` made with the metadata so far."""
    backend = make_backend(TARGET)
    metadata = {"target": TARGET, **options.__dict__}
    stages: dict[str, Any] = {}
    backend.add_stages(stages, options, source.language)
    made = _module(source, options, backend)
    for name, stage in stages.items():
        made = stage(made, metadata)
        if name == last_stage:
            break
    return made, metadata
