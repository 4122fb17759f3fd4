"""Parses Python source into the flat tree that src/syntax/tree.hpp describes. Nothing here imports torch."""

import array
import ast
import builtins
import collections
import functools
import gc
import importlib.util
import itertools
import os
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kettlecorn import memory_file
from kettlecorn.worker import old_syntax, yaml_settings
from kettlecorn.worker.calls import WithDescriptors, worker_call

_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.MatMult: "@", ast.Div: "/", ast.Mod: "%", ast.Pow: "**",
    ast.LShift: "<<", ast.RShift: ">>", ast.BitOr: "|", ast.BitXor: "^", ast.BitAnd: "&", ast.FloorDiv: "//",
    ast.And: "and", ast.Or: "or", ast.Invert: "~", ast.Not: "not", ast.UAdd: "+", ast.USub: "-",
    ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
    ast.Is: "is", ast.IsNot: "is not", ast.In: "in", ast.NotIn: "not in",
}  # fmt: skip

_FOLDED_FIELDS = frozenset({"ctx", "op", "ops", "type_ignores", "lineno", "col_offset", "end_lineno", "end_col_offset"})
_STORING = (ast.Store, ast.Del)

Child = tuple[str, ast.AST]


@dataclass
class Parsed:
    strings: list[str]
    count: int  # of the numbers in the file that comes with it
    source: str | None


@dataclass
class ParseError:
    line: int
    message: str


@dataclass
class Vocabulary:
    builtins: list[str]
    standard_modules: list[str]


class Identifier(ast.AST):
    """A name that `ast` keeps as a bare string: an `as` name, or one in `global` or `nonlocal`."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name


def _constant(value: object) -> tuple[str, str]:
    if isinstance(value, str):
        return "String", value.encode("utf-8", "replace").decode()
    if isinstance(value, bool):
        return "Boolean", repr(value)
    if isinstance(value, int):
        return "Integer", repr(value) if value.bit_length() < 1024 else hex(value)
    if isinstance(value, float):
        return "Real", repr(value)
    return ("None" if value is None else "Constant"), repr(value)


def _kind_and_text(node: Any) -> tuple[str, str]:
    kind = type(node).__name__
    if kind == "Constant":
        return _constant(node.value)
    if kind == "ImportFrom":
        return kind, "." * node.level + (node.module or "")
    if kind == "Compare":
        return kind, ",".join(_OPERATORS[type(op)] for op in node.ops)
    fields = vars(node)
    if "op" in fields:
        return kind, _OPERATORS[type(node.op)]
    for field in ("id", "attr", "arg", "name", "rest"):
        if isinstance(fields.get(field), str):
            return kind, fields[field]
    return kind, ""


def _parameters(node: ast.arguments) -> Iterator[Child]:
    """The parameters in source order, each carrying its own default."""
    positional = node.posonlyargs + node.args
    pairs = [*zip(positional[::-1], node.defaults[::-1], strict=False)]
    for parameter, default in [*pairs, *zip(node.kwonlyargs, node.kw_defaults, strict=True)]:
        vars(parameter)["default"] = default
    yield from (("args", parameter) for parameter in positional)
    if node.vararg:
        yield "vararg", node.vararg
    yield from (("kwonlyargs", parameter) for parameter in node.kwonlyargs)
    if node.kwarg:
        yield "kwarg", node.kwarg


def _children(node: ast.AST) -> list[Child]:
    children: list[Child] = []
    if isinstance(node, ast.Dict):
        for key, item in zip(node.keys, node.values, strict=True):
            children += [("keys", key), ("values", item)] if key else [("values", item)]
    elif isinstance(node, (ast.Global, ast.Nonlocal)):
        children += [("names", Identifier(name)) for name in node.names]
    elif isinstance(node, ast.alias):
        children += [("asname", Identifier(node.asname))] if node.asname else []
    else:
        for field, value in vars(node).items():
            if field in _FOLDED_FIELDS:
                continue
            if type(value) is list:
                children += [(field, item) for item in value if isinstance(item, ast.AST)]
            elif type(value) is ast.arguments:
                children += _parameters(value)
            elif isinstance(value, ast.AST):
                children.append((field, value))
    return children


def _flatten(module: ast.Module, data: bytes) -> tuple[list[str], list[int]]:
    starts = [0, 0, *itertools.accumulate(len(line) + 1 for line in data.split(b"\n"))]
    strings: dict[str, int] = collections.defaultdict(itertools.count().__next__)
    numbers: list[int] = []
    pending: list[tuple[str, Any, int, tuple[int, int, int]]] = [("", module, 0, (1, 0, len(data)))]
    for index in itertools.count():
        if not pending:
            break
        field, node, parent, place = pending.pop()
        fields, form = node.__dict__, type(node)
        if line := fields.get("lineno"):
            begin = starts[line] + node.col_offset
            if decorators := fields.get("decorator_list"):
                begin = data.rindex(b"@", 0, starts[decorators[0].lineno] + decorators[0].col_offset)
            place = (line, begin, starts[node.end_lineno] + node.end_col_offset)
        kind, text = ("Name", node.id) if form is ast.Name else _kind_and_text(node)
        numbers += (strings[kind], strings[text], strings[field], type(fields.get("ctx")) in _STORING, parent)
        numbers += place
        if form is not ast.Name and form is not ast.Constant:  # Most nodes are these, which have no children.
            for role, child in reversed(_children(node)):
                pending.append((role, child, index, place))
    return list(strings), numbers


def warm_up() -> None:
    gc.set_threshold(200_000)  # trees hold no cycles, and looking for some would take longer than parsing


@functools.cache
def _file_for_numbers() -> int:
    return memory_file.create("nodes")


@worker_call
def parse(source_hex: str) -> WithDescriptors[Parsed | ParseError]:
    """Eight numbers for each node, in pre-order: kind, text, field, stores, parent, line, begin and end.

    As JSON they would take the executable ten times the memory of the tree.
    """
    descriptor = _file_for_numbers()
    os.ftruncate(descriptor, 0)
    return WithDescriptors(_parse(bytes.fromhex(source_hex), descriptor), [descriptor])


def _parse(raw: bytes, descriptor: int) -> Parsed | ParseError:
    try:
        text = importlib.util.decode_source(raw)
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(text)
        data = text.encode()
    except SyntaxError as error:
        return ParseError(error.lineno or 1, str(error.msg))
    except UnicodeDecodeError as error:
        return ParseError(raw.count(b"\n", 0, error.start) + 1, f"the text is not valid {error.encoding}")
    except (ValueError, LookupError, RecursionError, MemoryError) as error:
        return ParseError(1, str(error) or "the code is nested too deeply")
    strings, numbers = _flatten(module, data)
    os.pwrite(descriptor, array.array("I", numbers), 0)
    return Parsed(strings, len(numbers), None if data == raw else text)


@worker_call
def modernise(source_hex: str) -> str | None:
    """The text of a file that `parse` refuses, in today's syntax and UTF-8."""
    raw = bytes.fromhex(source_hex)
    try:
        text = importlib.util.decode_source(raw)
    except (SyntaxError, ValueError, LookupError):
        text = old_syntax.decode(raw)
    try:
        with warnings.catch_warnings(action="ignore"):
            return old_syntax.modernise(old_syntax.without_coding_line(text))
    except (ValueError, RecursionError, MemoryError):
        return None


@worker_call
def parse_yaml(source_hex: str) -> Any:
    return yaml_settings.parse(bytes.fromhex(source_hex))


@worker_call
def vocabulary() -> Vocabulary:
    return Vocabulary(dir(builtins), sorted(sys.stdlib_module_names))
