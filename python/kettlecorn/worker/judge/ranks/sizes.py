"""Shrinks a task through the numbers written in the code that makes its inputs: none may be above a cap.

They are the integers that are assigned, looped over, given as defaults or passed to torch. Seeds, divisors and what is
only compared with stay as they are.
"""

import ast
import builtins
import math
from collections.abc import Iterator, Sequence
from typing import Any

_SMALL = 16
_NAME = "__kettlecorn_size__"


class Cap:
    """Marked code uses the last one that was made. A `cap` of 0 leaves sizes alone."""

    def __init__(self, cap: int) -> None:
        self.cap = cap
        self.largest = 0  # of the sizes that were used
        self.shrunk = False
        vars(builtins)[_NAME] = self.capped

    def capped(self, size: int) -> int:
        """Halved until it fits. It stays as even as it was, so that ranks can still share it."""
        step = math.gcd(size, _SMALL)
        while self.cap and size > self.cap:
            size = step * math.ceil(size / (2 * step))
            self.shrunk = True
        self.largest = max(self.largest, size)
        return size


def _name_of(node: Any) -> str:
    """Of the function that is defined or called, or the variable that is assigned."""
    node = node.func if isinstance(node, ast.Call) else node.targets[0] if isinstance(node, ast.Assign) else node
    return getattr(node, "attr", None) or getattr(node, "id", None) or getattr(node, "name", None) or ""


def _is_integer(node: ast.AST) -> bool:
    """Written out, perhaps as `1 << 20` or `4 * 1024`."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.LShift | ast.Pow | ast.Mult):
        return _is_integer(node.left) and _is_integer(node.right) and node.lineno == node.end_lineno
    return isinstance(node, ast.Constant) and type(node.value) is int


def _sizes_in(node: ast.AST, holds_sizes: bool = False) -> Iterator[ast.expr]:
    if isinstance(node, ast.expr) and _is_integer(node):
        if holds_sizes and getattr(node, "value", math.inf) > _SMALL:
            yield node
        return
    if isinstance(node, ast.Compare | ast.JoinedStr) or "seed" in _name_of(node).lower():
        return
    if isinstance(node, ast.stmt | ast.arguments):
        holds_sizes = isinstance(node, ast.Assign | ast.AnnAssign | ast.For | ast.arguments)
    holds_sizes |= isinstance(node, ast.Call) and ast.unparse(node.func).startswith("torch.")
    divides = isinstance(node, ast.BinOp) and isinstance(node.op, ast.FloorDiv | ast.Div | ast.Mod)
    for child in list(ast.iter_child_nodes(node))[: 1 if divides else None]:
        yield from _sizes_in(child, holds_sizes)


def _marked(source: str, statements: Sequence[ast.stmt]) -> str:
    lines = source.encode().splitlines(keepends=True)
    places = {(size.lineno - 1, size.col_offset, size.end_col_offset) for one in statements for size in _sizes_in(one)}
    for number, start, end in sorted(places, reverse=True):
        line = lines[number]
        lines[number] = b"%s %s(%s)%s" % (line[:start], _NAME.encode(), line[start:end], line[end:])
    return b"".join(lines).decode()


def _defined_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        names = [name for name in ast.walk(statement) if isinstance(name, ast.Name)]
        return {name.id for name in names if isinstance(name.ctx, ast.Store)}
    return {statement.name} if isinstance(statement, ast.FunctionDef | ast.ClassDef) else set()


def _reached_from(name: str, body: list[ast.stmt]) -> list[ast.stmt]:
    names = {name}
    reached: list[ast.stmt] = []
    while new := [one for one in body if one not in reached and _defined_by(one) & names]:
        reached += new
        names.update(node.id for one in new for node in ast.walk(one) if isinstance(node, ast.Name))
    return reached


def mark_module(source: str) -> str:
    return _marked(source, ast.parse(source).body)


def mark_task(source: str) -> str:
    """Only what `get_inputs` uses and `solution` does not, since a candidate has its own copy of that."""
    body = ast.parse(source).body
    kept = _reached_from("solution", body)
    return _marked(source, [statement for statement in _reached_from("get_inputs", body) if statement not in kept])
