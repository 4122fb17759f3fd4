"""A task's globals: which are sizes, who reads them, and the workloads that replace them."""

import ast
from collections.abc import Iterable, Mapping
from typing import Any

MOST_WORKLOADS = 32


def _statements(source: str) -> list[ast.stmt]:
    return ast.parse(source.removeprefix("\ufeff")).body


def _names(node: ast.AST, context: type[ast.expr_context]) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name) and isinstance(part.ctx, context)}


def _bound(statement: ast.stmt) -> set[str]:
    is_definition = isinstance(statement, ast.FunctionDef | ast.ClassDef)
    return {statement.name} if is_definition else _names(statement, ast.Store)  # type: ignore[attr-defined]


def _free(node: ast.AST) -> set[str]:
    """The names that it reads, less the parameters and variables of its functions."""
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Load) else set()
    read = set().union(*map(_free, ast.iter_child_nodes(node)))
    if not isinstance(node, ast.FunctionDef | ast.Lambda):
        return read
    own = {part.arg for part in ast.walk(node.args) if isinstance(part, ast.arg)} | _names(node, ast.Store)
    return (read - own) | _free(node.args)


def read_by(source: str, roots: Iterable[str]) -> set[str]:
    """The globals that these definitions need, directly or through others."""
    statements = [(_bound(statement), _free(statement)) for statement in _statements(source)]
    found: set[str] = set()
    pending = set(roots)
    while pending:
        found |= pending
        pending = set().union(*(read for bound, read in statements if bound & pending)) - found
    return found


def written_out(source: str) -> list[str]:
    """The globals whose values are not computed from others."""
    names: dict[str, bool] = {}
    for statement in _statements(source):
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            is_literal = _names(statement, ast.Load) <= {"int"}
            stored = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
            names.update({node.id: is_literal for node in stored if isinstance(node.ctx, ast.Store)})
    return [name for name, is_literal in names.items() if is_literal]


def _assignments(source: str) -> dict[str, str]:
    assignments = (one for one in _statements(source) if isinstance(one, ast.Assign | ast.AnnAssign) and one.value)
    return {name: ast.dump(one.value or one) for one in assignments for name in _names(one, ast.Store)}


def copied(task: str, candidate: str) -> set[str]:
    """The globals to which both files assign the same expression."""
    return {name for name, _ in _assignments(task).items() & _assignments(candidate).items()}


def workloads_of(names: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Of a loaded task. Raises unless each replaces globals that the task has."""
    listed = names.get("WORKLOADS") or []
    if not isinstance(listed, list | tuple) or not all(isinstance(entry, dict) for entry in listed):
        raise TypeError('`WORKLOADS` must be a list of dictionaries, such as [{"batch_size": 1}]')
    if len(listed) > MOST_WORKLOADS:
        raise ValueError(f"`WORKLOADS` has {len(listed)} entries, and the limit is {MOST_WORKLOADS}")
    for number, entry in enumerate(listed):
        for name in entry:
            if name not in names or name == "WORKLOADS":
                raise NameError(f"`WORKLOADS[{number}]` replaces {name!r}, which is no global of the task")
    return list(listed)
