"""Lowers a kernel once for all launches that differ only in which arguments are multiples of 16.

Triton compiles each of those anew, but its IR differs only in the attributes of the kernel's parameters.
"""

import copy
import re
import weakref
from typing import Any

import triton.language as tl
from triton.compiler.compiler import ASTSource

from kettlecorn.private_triton import frontend

_PLAIN = (int, float, bool, str, type(None), tl.dtype)
_SCALAR_OR_POINTER = re.compile(r"constexpr|\*?[a-z]+\d+\w*")
_HEADER = re.compile(r"^ *tt\.func public .*", re.MULTILINE)
_AFTER_TYPE = re.compile(r"(?<=[(, ]%)[^ ]+: [^ ]+(?= loc\()")

_lowered: weakref.WeakKeyDictionary[Any, dict[str, tuple[str, str, set[str]]]] = weakref.WeakKeyDictionary()


def _is_plain(source: Any) -> bool:
    """Each parameter is a constant that its text tells from any other, or one parameter of the IR."""
    return (
        type(source) is ASTSource
        and list(source.signature) == source.fn.arg_names
        and all(isinstance(kind, str) and _SCALAR_OR_POINTER.fullmatch(kind) for kind in source.signature.values())
        and all(type(value) in _PLAIN for value in source.constants.values())
    )


def _attributes(source: Any) -> list[str]:
    """Of each parameter of the IR, as it is printed."""
    places = [(place,) for place in range(len(source.signature)) if (place,) not in source.constants]
    texts = [", ".join(f"{name} = {value} : i32" for name, value in sorted(source.attrs.get(at, []))) for at in places]
    return [text and f" {{{text}}}" for text in texts]


def lower(source: Any, options: Any) -> tuple[str, str, set[str]]:
    """As `frontend.lower`."""
    if not _is_plain(source):
        return frontend.lower(source, options)
    known = _lowered.setdefault(source.fn, {})
    key = repr((source.fn.cache_key, source.signature, source.constants, options))
    if key not in known:
        bare = copy.copy(source)
        bare.attrs = {}
        known[key] = frontend.lower(bare, options)
    name, text, operations = known[key]
    attributes, header = _attributes(source), _HEADER.search(text)
    if header is None or len(_AFTER_TYPE.findall(header[0])) != len(attributes):
        return frontend.lower(source, options)
    line = _AFTER_TYPE.sub(lambda parameter: parameter[0] + attributes.pop(0), header[0])
    return name, text[: header.start()] + line + text[header.end() :], operations
