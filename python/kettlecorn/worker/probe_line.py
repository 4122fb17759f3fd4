"""What the line at which a trial failed was looking at: its values, and those that would have passed its condition."""

import ast
import contextlib
import copy
import functools
import inspect
import itertools
import linecache
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from types import TracebackType
from typing import Any

import numpy
import torch

from kettlecorn.worker.probe_meter import sources_of, tensors_in

MAX_COMPARISONS = 8
MAX_NUMBERS = 8
MAX_SEEN = 12
MAX_OPTIONS = 4
_RELATIONS = {ast.Lt: "<", ast.Gt: ">", ast.In: "in", ast.NotIn: "in"}
_QUICK_CALLS = (
    "len",
    "size",
    "dim",
    "isinstance",
    "type",
    "int",
    "min",
    "max",
    "lower",
    "upper",
    "startswith",
    "endswith",
)
_OWNERS = {"Tensor": torch.Tensor, "ndarray": numpy.ndarray, "dict": dict, "list": list, "str": str}

Scalar = bool | int | float | str
Names = dict[str, Any]


@dataclass
class Comparison:
    text: str
    relation: str
    left: list[int]
    right: list[int]


@dataclass
class Seen:
    name: str
    type: str
    text: str
    shape: list[int]
    is_operand: bool
    options: list[str] = field(default_factory=list)


@dataclass
class Line:
    sources: int = 0
    comparisons: list[Comparison] = field(default_factory=list)
    code: str = ""
    seen: list[Seen] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    key: str = ""
    member_of: str = ""
    unset: str = ""


@functools.lru_cache(4)
def _statements(source: str) -> list[ast.stmt]:
    return [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.stmt)]


def _source_of(file: str, node: ast.expr) -> str:
    lines = [line.encode() for line in linecache.getlines(file)[node.lineno - 1 : node.end_lineno]]
    lines[-1] = lines[-1][: node.end_col_offset]
    return b"".join(lines)[node.col_offset :].decode()


def _code_at(file: str, line: int) -> tuple[list[ast.AST], bool]:
    """An assertion's test, the tests that lead to a `raise`, or else the statement; and whether they are tests."""
    statements = _statements("".join(linecache.getlines(file)))
    around = [node for node in statements if node.lineno <= line <= (node.end_lineno or 0)]
    last = around[-1]
    tests: list[ast.AST] = [node.test for node in reversed(around) if isinstance(node, ast.If)]
    if isinstance(last, ast.Assert) and not isinstance(last.test, ast.Constant):
        return [last.test], True
    if isinstance(last, ast.Raise | ast.Assert):
        return tests, True
    if isinstance(last, ast.For):
        return [last.target, last.iter], False
    return [getattr(last, "test", last)], False


def _failing_node(code: list[ast.AST], trace: TracebackType) -> ast.expr | None:
    place = next(itertools.islice(trace.tb_frame.f_code.co_positions(), trace.tb_lasti // 2, None))
    found = [
        node
        for part in code
        for node in ast.walk(part)
        if isinstance(node, ast.expr) and (node.end_lineno, node.end_col_offset) == (place[1], place[3])
    ]
    return next((node for node in found if (node.lineno, node.col_offset) == (place[0], place[2])), None)


def _value(node: ast.expr, names: Names) -> Any:
    return eval(compile(ast.Expression(node), "", "eval"), names)


def _numbers(node: ast.expr, names: Names) -> list[int]:
    with contextlib.suppress(Exception):
        value = _value(node, names)
        items = list(value) if isinstance(value, list | tuple | set | dict) else [value]
        if len(items) <= MAX_NUMBERS and all(type(item) is int and abs(item) < 1 << 31 for item in items):
            return items
    return []


def _comparisons(test: ast.AST, names: Names) -> Iterator[Comparison]:
    for node in ast.walk(test):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod):
            yield Comparison(ast.unparse(node), "%", _numbers(node.left, names), _numbers(node.right, names))
        elif isinstance(node, ast.Compare) and "%" not in (text := ast.unparse(node)):
            sides = itertools.pairwise(_numbers(side, names) for side in (node.left, *node.comparators))
            for relation, (left, right) in zip(node.ops, sides, strict=True):
                yield Comparison(text, _RELATIONS.get(type(relation), "=="), left, right)


def _root(node: ast.AST) -> str:
    """The variable at the bottom of a chain of attributes and items that calls nothing, or an empty string."""
    if isinstance(node, ast.Attribute | ast.Subscript) and not any(isinstance(one, ast.Call) for one in ast.walk(node)):
        return _root(node.value)
    return node.id if isinstance(node, ast.Name) else ""


def _chains(node: ast.AST, names: Names) -> Iterator[tuple[ast.expr, Any]]:
    """Each variable with as many of its attributes and items as exist, and its value. A tensor ends the chain."""
    if _root(node) and isinstance(node, ast.expr) and isinstance(getattr(node, "ctx", None), ast.Load):
        with contextlib.suppress(Exception):
            owner = _value(node.value, names) if isinstance(node, ast.Attribute | ast.Subscript) else None
            if not isinstance(owner, torch.Tensor) and not inspect.isroutine(value := _value(node, names)):
                yield node, value
                if isinstance(node, ast.Subscript):
                    yield from _chains(node.slice, names)
                return
    for child in ast.iter_child_nodes(node):
        yield from _chains(child, names)


def _seen(node: ast.expr, value: Any, is_operand: bool) -> Seen:
    name = re.findall(r"\w+", ast.unparse(node))[-1]
    if isinstance(value, torch.Tensor | numpy.ndarray):
        return Seen(name, "Tensor" if isinstance(value, torch.Tensor) else "ndarray", "", list(value.shape), is_operand)
    if isinstance(value, type):
        return Seen(name, "type", value.__name__, [], is_operand)
    shape = [len(value)] if isinstance(value, list | tuple | dict) else []
    return Seen(name, type(value).__name__, str(value)[:80] if isinstance(value, Scalar) else "", shape, is_operand)


def _literals(values: Any) -> list[str]:
    plain = (value for value in values if type(value) in (int, float) or (type(value) is str and value.isprintable()))
    return [f'"{value}' if isinstance(value, str) else str(value) for value in itertools.islice(plain, MAX_OPTIONS)]


def _passing_values(tests: list[ast.AST], chain: ast.expr, value: Any, names: Names) -> Iterator[Scalar]:
    """The values of one variable that turn a test the other way."""
    text = ast.unparse(chain)

    class Replacer(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            is_chain = type(node) is type(chain) and ast.unparse(node) == text
            return ast.copy_location(ast.Name("__tried", ast.Load()), node) if is_chain else self.generic_visit(node)

    for test in tests:
        called = [getattr(n.func, "attr", getattr(n.func, "id", "")) for n in ast.walk(test) if isinstance(n, ast.Call)]
        if text not in ast.unparse(test) or not all(name in _QUICK_CALLS for name in called):
            continue
        tried: list[Any] = [node.value for node in ast.walk(test) if isinstance(node, ast.Constant)]
        tried += [item for _, table in _chains(test, names) if isinstance(table, list | tuple | dict) for item in table]
        tried = [item for item in tried if isinstance(item, str)]
        if isinstance(value, int | float) or value is None:
            start = int(value or 1) if 0 <= (value or 0) < 600 else 1
            tried += [*range(start + 1, start + 300), *range(start, 0, -1), 0.5, 0]
        changed = compile(ast.Expression(Replacer().visit(copy.deepcopy(test))), "", "eval")
        for candidate in tried:
            with contextlib.suppress(Exception):
                if bool(eval(changed, names, {"__tried": candidate})) != bool(eval(changed, names, {"__tried": value})):
                    yield candidate


def _unset_global(error: BaseException, failing: Any, chains: list[tuple[ast.expr, Any]], scope: Names) -> str:
    """A global variable, or a setting in one, that a script would have given a value."""

    def is_setting(node: ast.AST) -> bool:
        owner = scope.get(_root(node), inspect)
        return not (inspect.ismodule(owner) or callable(owner) or isinstance(owner, torch.Tensor))

    if isinstance(error, NameError) and not isinstance(error, UnboundLocalError):
        return error.name or ""
    if isinstance(error, AttributeError | KeyError) and isinstance(failing, ast.Attribute | ast.Subscript):
        is_named = isinstance(failing, ast.Attribute) or isinstance(failing.slice, ast.Constant)
        if is_named and is_setting(failing) and "NoneType" not in str(error):
            return ast.unparse(failing)
    blank = (node for node, value in chains if value is None or (isinstance(value, str) and not value))
    return next((ast.unparse(node) for node in blank if is_setting(node)), "")


def _describe(line: Line, error: BaseException, traces: list[TracebackType]) -> None:
    frame = traces[-1].tb_frame
    variables = dict(frame.f_locals)
    if frame.f_code.co_name.startswith("<") and len(traces) > 1:
        variables = dict(traces[-2].tb_frame.f_locals) | variables
    names = frame.f_globals | variables
    code, is_test = _code_at(frame.f_code.co_filename, traces[-1].tb_lineno)
    used = {node.id for part in code for node in ast.walk(part) if isinstance(node, ast.Name)}
    line.sources = sources_of(tensors_in([variables.get(name) for name in used]))
    found = (one for test in code if is_test for one in _comparisons(test, names) if one.left and one.right)
    line.comparisons = list(itertools.islice(found, MAX_COMPARISONS))

    failing = _failing_node(code, traces[-1])
    line.code = _source_of(frame.f_code.co_filename, failing) if failing else ""
    if isinstance(failing, ast.Tuple | ast.List):
        line.targets, failing = [ast.unparse(item).rpartition(".")[2] for item in failing.elts], None
    if isinstance(failing, ast.Subscript) and isinstance(key := getattr(failing.slice, "value", None), str):
        line.key = key
    if isinstance(error, AttributeError) and error.name:
        line.member_of = next((name for name, owner in _OWNERS.items() if hasattr(owner, error.name)), "")
    chains = [chain for part in code for chain in _chains(part, names)]
    line.unset = _unset_global(error, failing, chains, {k: v for k, v in frame.f_globals.items() if k not in variables})
    operands = set(ast.walk(failing)) if failing else {node for node, _ in chains}
    table = next((value for node, value in chains if node is getattr(failing, "value", None)), None)
    for node, value in sorted(chains, key=lambda chain: chain[0] not in operands)[:MAX_SEEN]:
        seen = _seen(node, value, node in operands)
        if is_test and not isinstance(value, list | tuple | dict | torch.nn.Module):
            seen.options = _literals(_passing_values(code, node, value, names))
        if isinstance(error, KeyError) and isinstance(table, Mapping) and any(value is key for key in error.args):
            seen.options = _literals(table)
        if not inspect.ismodule(value) and seen not in line.seen:
            line.seen.append(seen)


def describe_line(error: BaseException, traces: list[TracebackType]) -> Line:
    """`traces` are the error's entries in the slice's own code, the outermost first."""
    line = Line()
    with contextlib.suppress(Exception):
        _describe(line, error, traces)
    return line
