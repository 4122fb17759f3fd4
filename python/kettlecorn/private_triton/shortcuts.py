"""Spares Triton's front end the work that it would do again for every node, value and call. The IR stays the same."""

import contextlib
import functools
import inspect
import types
import warnings
from typing import Any

from triton.compiler import code_generator
from triton.language import core
from triton.runtime.jit import JITCallable

_init_tensor, _equal, _parse = core.tensor.__init__, core.tuple.__eq__, JITCallable.parse

_first_tensors: dict[tuple[int, ...], tuple[Any, Any]] = {}
_trees: dict[str, Any] = {}


def _init_like_the_first(tensor: Any, handle: Any, type: Any) -> None:
    sizes = type.shape if type.is_block() else ()
    if sizes not in _first_tensors:
        _init_tensor(tensor, handle, type)
        _first_tensors[sizes] = tensor.numel, tensor.shape
    tensor.numel, tensor.shape = _first_tensors[sizes]
    tensor.handle, tensor.type, tensor.dtype = handle, type, type.scalar


def _equal_uncopied(first: Any, second: Any) -> Any:
    return core.constexpr(first.values == second.values) if type(second) is core.tuple else _equal(first, second)


def _parse_once(function: Any) -> Any:
    if function.src not in _trees:
        _trees[function.src] = _parse(function)
    return _trees[function.src]


_known_signature = functools.cache(inspect.signature)


def _signature_once(function: Any) -> inspect.Signature:
    is_builtin = type(function) is types.FunctionType and core.is_builtin(function)
    return _known_signature(function) if is_builtin else inspect.signature(function)


_REMEMBERING = types.SimpleNamespace(**{**vars(inspect), "signature": _signature_once})

# The generator sets up the same filters at each node of the tree. `frontend` does so once for a kernel.
_UNFILTERED = types.SimpleNamespace(
    **{**vars(warnings), "catch_warnings": contextlib.nullcontext, "simplefilter": lambda *_: None}
)

# Each is an owner, the name of an attribute, and what stands in for that.
REPLACEMENTS = (
    (core.tensor, "__init__", _init_like_the_first),
    (core.tuple, "__eq__", _equal_uncopied),
    (JITCallable, "parse", _parse_once),
    (code_generator, "warnings", _UNFILTERED),
    (code_generator, "inspect", _REMEMBERING),
)
