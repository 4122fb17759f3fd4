from builtins import map, range, zip
from collections.abc import Iterator, Mapping
from functools import reduce

MODULES = ["six"]
__all__ = [
    "PY2", "PY3", "integer_types", "iteritems", "itervalues", "map", "range", "reduce", "string_types", "text_type",
    "xrange", "zip",
]  # fmt: skip

PY2 = False
PY3 = True
integer_types = (int,)
string_types = (str,)
text_type = str
xrange = range


def iteritems(mapping: Mapping) -> Iterator:
    return iter(mapping.items())


def itervalues(mapping: Mapping) -> Iterator:
    return iter(mapping.values())
