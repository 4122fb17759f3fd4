"""Reads PTX, for kernels that have no Triton IR."""

import re


def ptx_of(name: str, library: bytes) -> bytes:
    return library.partition(f".entry {name}(".encode())[2].partition(b"\0")[0].partition(b".entry ")[0]


def narrowest_float(ptx: bytes) -> int:
    """The bits of the narrowest float that the code converts to or from, or 0 if none is below 32."""
    types = b" ".join(re.findall(rb"\bcvt\.\S+", ptx))
    return 8 if re.search(rb"\.e\dm\d", types) else 16 if b"f16" in types else 0
