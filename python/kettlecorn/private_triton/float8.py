"""Conversions for Triton's own float8e4b15, which its NVIDIA back end writes in inline assembly.

The format is float16 with the top bit of the exponent and the last seven of the mantissa cut off.
"""

from typing import Any

import triton.language as tl
from triton.language import core

_LARGEST = 0x3F00  # 1.75, as a float16


@core.builtin  # type: ignore[untyped-decorator]
def convert(value: Any, to: Any, fp_downcast_rounding: Any = None, _semantic: Any = None) -> Any:
    def apply(operation: str, left: Any, right: Any) -> Any:
        return getattr(left, f"__{operation}__")(right, _semantic=_semantic)

    if value.type.scalar.is_fp8e4b15():
        code = _semantic.cast(_semantic.bitcast(value, tl.uint8), tl.uint16)
        bits = apply("or", apply("lshift", apply("and", code, 0x7F), 7), apply("lshift", apply("and", code, 0x80), 8))
        return _semantic.cast(_semantic.bitcast(bits, tl.float16), to.scalar)
    half = _semantic.cast(value, tl.float16, "rtz") if value.type.scalar.is_fp32() else value
    bits = _semantic.bitcast(half, tl.uint16)
    magnitude = core.minimum(apply("and", bits, 0x7FFF), _LARGEST, _semantic=_semantic)
    code = apply("or", apply("rshift", apply("add", magnitude, 0x40), 7), apply("and", apply("rshift", bits, 8), 0x80))
    return _semantic.bitcast(_semantic.cast(code, tl.uint8), tl.float8e4b15)
