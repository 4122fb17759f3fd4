"""Rewrites a task so that every expression in its functions reports its value."""

import ast
import itertools
from collections.abc import Collection

REPORT = "_kettlecorn_report"  # (span, value) -> value
RESIZE = "_kettlecorn_resize"  # (size) -> size

Span = tuple[int, int]  # in bytes of UTF-8

_NOT_VALUES = (ast.Constant, ast.Starred, ast.Slice, ast.Lambda, ast.Yield, ast.YieldFrom, ast.Await)


def _call(function: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(function, ast.Load()), list(arguments), [])


class _Instrumenter(ast.NodeTransformer):
    def __init__(self, source: str, size_offsets: Collection[int]) -> None:
        lengths = (len(line) + 1 for line in source.encode().split(b"\n"))
        self._line_starts = [0, 0, *itertools.accumulate(lengths)]
        self._size_offsets = set(size_offsets)
        self._functions = 0  # how many enclose the current node

    def _span(self, node: ast.expr | ast.stmt) -> Span:
        end = self._line_starts[node.end_lineno or node.lineno] + (node.end_col_offset or 0)
        return self._line_starts[node.lineno] + node.col_offset, end

    def _report(self, node: ast.expr | ast.stmt, value: ast.expr) -> ast.expr:
        begin, end = self._span(node)
        span = ast.Tuple([ast.Constant(begin), ast.Constant(end)], ast.Load())
        return ast.copy_location(_call(REPORT, span, value), node)

    def visit(self, node: ast.AST) -> ast.AST | list[ast.stmt]:
        if isinstance(node, ast.JoinedStr | ast.pattern):
            return node
        if isinstance(node, ast.Constant) and self._span(node)[0] in self._size_offsets:
            return ast.copy_location(_call(RESIZE, node), node)
        is_function = isinstance(node, ast.FunctionDef | ast.Lambda)
        self._functions += is_function
        self.generic_visit(node)
        self._functions -= is_function
        if not self._functions:
            return node
        if isinstance(node, ast.expr):
            is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
            has_slice = isinstance(node, ast.Tuple) and any(isinstance(item, ast.Slice) for item in node.elts)
            return self._report(node, node) if is_read and not has_slice and not isinstance(node, _NOT_VALUES) else node
        if isinstance(node, ast.AugAssign | ast.Assign | ast.Return | ast.Raise):
            # These run operators that belong to no expression, or show that a branch was taken.
            report = ast.copy_location(ast.Expr(self._report(node, ast.Constant(None))), node)
            return [report, node] if isinstance(node, ast.Return | ast.Raise) else [node, report]
        return node


def instrument(source: str, size_offsets: Collection[int]) -> ast.Module:
    """The integers that start at `size_offsets` go through RESIZE."""
    tree = ast.parse(source)
    _Instrumenter(source, size_offsets).visit(tree)
    return ast.fix_missing_locations(tree)
