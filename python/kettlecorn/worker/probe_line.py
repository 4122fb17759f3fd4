"""What the line at which a trial failed was looking at: its tensors, and the numbers that its condition compared."""

import ast
import contextlib
import functools
import itertools
import linecache
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import FrameType

from kettlecorn.worker.probe_meter import sources_of, tensors_in

MAX_COMPARISONS = 8
MAX_NUMBERS = 8
_RELATIONS = {ast.Lt: "<", ast.Gt: ">", ast.In: "in", ast.NotIn: "in"}


@dataclass
class Comparison:
    text: str
    relation: str
    left: list[int]
    right: list[int]


@dataclass
class Line:
    sources: int = 0
    comparisons: list[Comparison] = field(default_factory=list)


@functools.lru_cache(4)
def _statements(file: str) -> list[ast.stmt]:
    return [node for node in ast.walk(ast.parse("".join(linecache.getlines(file)))) if isinstance(node, ast.stmt)]


def _code_at(file: str, line: int) -> tuple[list[ast.AST], bool]:
    """An assertion's test, the tests that lead to a `raise`, or else the statement; and whether they are tests."""
    around = [node for node in _statements(file) if node.lineno <= line <= (node.end_lineno or 0)]
    if isinstance(around[-1], ast.Assert):
        return [around[-1].test], True
    if isinstance(around[-1], ast.Raise):
        return [node.test for node in reversed(around) if isinstance(node, ast.If)], True
    return [getattr(around[-1], "test", None) or getattr(around[-1], "iter", around[-1])], False


def _numbers(node: ast.expr, frame: FrameType) -> list[int]:
    with contextlib.suppress(Exception):
        value = eval(compile(ast.Expression(node), "", "eval"), frame.f_globals | dict(frame.f_locals))
        items = list(value) if isinstance(value, list | tuple | set | dict) else [value]
        if len(items) <= MAX_NUMBERS and all(type(item) is int and abs(item) < 1 << 31 for item in items):
            return items
    return []


def _comparisons(test: ast.AST, frame: FrameType) -> Iterator[Comparison]:
    for node in ast.walk(test):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod):
            yield Comparison(ast.unparse(node), "%", _numbers(node.left, frame), _numbers(node.right, frame))
        elif isinstance(node, ast.Compare) and "%" not in (text := ast.unparse(node)):
            sides = itertools.pairwise(_numbers(side, frame) for side in (node.left, *node.comparators))
            for relation, (left, right) in zip(node.ops, sides, strict=True):
                yield Comparison(text, _RELATIONS.get(type(relation), "=="), left, right)


def describe_line(frame: FrameType, number: int) -> Line:
    line = Line()
    with contextlib.suppress(Exception):
        code, is_test = _code_at(frame.f_code.co_filename, number)
        names = {node.id for part in code for node in ast.walk(part) if isinstance(node, ast.Name)}
        line.sources = sources_of(tensors_in([frame.f_locals.get(name) for name in names]))
        found = (one for test in code if is_test for one in _comparisons(test, frame) if one.left and one.right)
        line.comparisons = list(itertools.islice(found, MAX_COMPARISONS))
    return line
