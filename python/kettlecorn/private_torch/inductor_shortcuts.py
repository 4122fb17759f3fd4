"""Quick answers to the questions about sizes on which lowering would spend most of its time.

Each is proved by intervals, or is the "not known" that callers must always expect, or is left to the code it replaces.
"""

import functools
import importlib
import math
from collections.abc import Callable, Iterator
from typing import Any

import sympy
from sympy.core import relational
from torch._inductor import sizevars
from torch._inductor.dtype_propagation import DtypePropagationOpsHandler
from torch.fx.experimental import symbolic_shapes
from torch.fx.experimental.sym_node import SymNode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._sympy.functions import FloorDiv, ModularIndexing

from kettlecorn.private_torch.inductor_intervals import ANY, RULES, Interval, at_least, equal, interval, truth

_assumptions: Any = importlib.import_module("sympy.core.assumptions")  # `sympy.core` has a function of that name

_SIGNS = ["zero", "positive", "negative", "nonzero", "nonpositive", "nonnegative"]
_SIGNS += [f"extended_{sign}" for sign in _SIGNS[1:]]


def _replace(owner: Any, name: str, replacement: Callable[..., Any]) -> None:
    """The replacement takes the original before the arguments."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def replaced(*args: Any, **kwargs: Any) -> Any:
        return replacement(original, *args, **kwargs)

    setattr(owner, name, replaced)


@functools.cache
def _assumed(formula: Any) -> Interval | None:
    """The interval that follows from what sympy knows of the symbols."""
    if isinstance(formula, sympy.Integer):
        return (formula.p,) * 2
    if type(formula) in (sympy.Add, sympy.Mul):
        parts = list(map(_assumed, formula.args))
        return None if None in parts else RULES[type(formula)](*parts)
    if not isinstance(formula, sympy.Expr) or formula.is_Number or not formula.is_integer:
        return None
    return (1, math.inf) if formula.is_positive else (0, math.inf) if formula.is_nonnegative else ANY


@functools.cache
def _facts_of_integer(low: int, high: int) -> dict[str, bool | None]:
    """All that follows from the signs of an integer's bounds."""
    given = {"integer": True, "positive": low > 0, "nonnegative": low >= 0, "negative": high < 0}
    known = _assumptions.StdFactKB(
        {fact: True for fact, holds in (given | {"nonpositive": high <= 0}).items() if holds}
    )
    return dict.fromkeys(_SIGNS) | dict(known)


def _ask(original: Callable[..., Any], fact: str, formula: Any) -> Any:
    if (type(formula) in (sympy.Add, sympy.Mul, sympy.Integer)) and (bounds := _assumed(formula)):
        known = formula._assumptions
        if "zero" not in known:
            facts = _facts_of_integer(*((bound > 0) - (bound < 0) for bound in bounds))
            known.update(facts | {name: value for name, value in known.items() if value is not None})
        if fact in known:
            return known[fact]
    return original(fact, formula)


def _comparing(relation: Callable[[Interval, Interval], bool | None]) -> Callable[..., Any]:
    def compare(original: Callable[..., Any], left: Any, right: Any, assumptions: Any = None) -> Any:
        if assumptions is not None or not (a := _assumed(left)) or not (b := _assumed(right)):
            return original(left, right, assumptions)
        if (answer := relation(a, b)) is not None or left.is_Integer or right.is_Integer:
            return answer
        return relation(_assumed(left - right) or ANY, (0, 0))

    return compare


def _in_ranges(ranges: Any) -> Callable[[Any], Interval | None]:
    def of_symbol(symbol: Any) -> Interval | None:
        limits = ranges.get(symbol)
        if limits is None or not limits.is_int:
            return None
        low, high = limits.lower, limits.upper
        return low.p if low.is_Integer else -math.inf, high.p if high.is_Integer else math.inf

    return of_symbol


def _evaluate_static(original: Callable[..., Any], environment: Any, condition: Any, **options: Any) -> Any:
    ranges = dict(options.get("var_to_range") or ()) or environment.var_to_range
    answer = truth(condition, _in_ranges(ranges))
    return original(environment, condition, **options) if answer is None else sympy.true if answer else sympy.false


def _in_example(sizes: Any) -> Callable[[Any], Interval | None]:
    def of_symbol(symbol: Any) -> Interval | None:
        value = sizes.backed_var_to_val.get(symbol)
        return (value.p,) * 2 if isinstance(value, sympy.Integer) else None

    return of_symbol


def _known_true(original: Callable[..., bool], sizes: Any, condition: Any) -> bool:
    """What is false for the task's own sizes cannot be proved."""
    return truth(condition, _in_example(sizes)) is not False and original(sizes, condition)


def _known_multiple(original: Callable[..., bool], sizes: Any, number: Any, divisor: Any) -> bool:
    a, b = interval(number, _in_example(sizes)), interval(divisor, _in_example(sizes))
    if a and b and a[0] == a[1] and b[0] == b[1] > 0 and a[0] % b[0]:
        return False
    return original(sizes, number, divisor)


@functools.cache
def _is_plain(formula: Any) -> bool:
    """Whether it is made of integers, by sums, products and the like."""
    if type(formula) in RULES:
        return all(map(_is_plain, formula.args)) and not (formula.is_Pow and not formula.exp.is_positive)
    return isinstance(formula, sympy.Integer | sympy.Symbol) and bool(formula.is_integer)


def _simplify(original: Callable[..., Any], formula: Any, **options: Any) -> Any:
    """PyTorch asks for this only to cancel a common factor."""
    if options or not isinstance(formula, sympy.Expr):
        return original(formula, **options)
    if _is_plain(formula):
        return formula
    return cancelled if _is_plain(cancelled := sympy.cancel(formula)) else original(formula)


def _expand(original: Callable[..., Any], formula: Any, *args: Any, **hints: Any) -> Any:
    if args or hints or not isinstance(formula, sympy.Expr) or not _is_plain(formula):
        return original(formula, *args, **hints)
    return symbolic_shapes._fast_expand(formula)


def _digits(index: Any) -> Iterator[tuple[Any, Any, Any]]:
    """Each term that has a digit of some number as a factor, that digit, and the rest of the term."""
    for term in index.args:
        factors = sympy.Mul.make_args(term)
        for digit in factors:
            if isinstance(digit, ModularIndexing | FloorDiv):
                yield term, digit, sympy.Mul(*(factor for factor in factors if factor is not digit))


def join_digits(index: Any) -> Any:
    """Makes one term of neighbouring digits of a number, as `x % 8 + 8 * (x // 8 % 4)` is `x % 32`."""
    digits = sorted(_digits(index), key=lambda entry: isinstance(entry[1], FloorDiv))
    for low_term, low, scale in (entry for entry in digits if isinstance(entry[1], ModularIndexing)):
        base, divisor, modulus = low.args
        for high_term, high, high_scale in digits:
            if high.args[:2] == (base, divisor * modulus) and high_scale == scale * modulus and high_term != low_term:
                is_top = isinstance(high, FloorDiv)
                joined = FloorDiv(base, divisor) if is_top else ModularIndexing(base, divisor, modulus * high.args[2])
                return sizevars.join_dimensions(index - low_term - high_term + scale * joined)
    return index


def _replaced_symbols(node: Any) -> Any:
    formula = node._expr
    return formula if formula.is_Number or not node.shape_env.replacements else node.shape_env.replace(formula)


_expansions: dict[Any, Any] = {}


def _expanded(original: Callable[..., Any], formula: Any) -> Any:
    """Its callers tell by identity whether anything changed."""
    if not formula.args:
        return formula
    if formula not in _expansions:
        _expansions[formula] = original(formula)
    return formula if _expansions[formula] == formula else _expansions[formula]


def take_shortcuts() -> None:
    """Changes this process for good: use it only in a worker that does nothing but lower."""
    _replace(_assumptions, "_ask", _ask)
    _replace(relational, "is_ge", _comparing(at_least))
    _replace(relational, "is_eq", _comparing(equal))
    _replace(sympy, "simplify", _simplify)
    _replace(ShapeEnv, "_maybe_evaluate_static", _evaluate_static)
    _replace(sizevars.SizeVarAllocator, "statically_known_true", _known_true)
    _replace(sizevars.SizeVarAllocator, "statically_known_multiple_of", _known_multiple)
    _replace(symbolic_shapes, "_fast_expand", _expanded)
    _replace(sympy, "expand", _expand)
    _replace(sizevars, "_join_dimensions_cached", lambda _, index: join_digits(index))
    SymNode.expr = property(_replaced_symbols)  # type: ignore[method-assign, assignment]
    for owner, name in (
        (sympy, "expand"),
        (sympy, "gcd"),
        (sympy, "simplify"),
        (sympy.Expr, "__str__"),
        (DtypePropagationOpsHandler, "__init__"),  # It has one instance, and would set that up for each use.
        (symbolic_shapes, "canonicalize_bool_expr"),
    ):
        setattr(owner, name, sympy.cacheit(getattr(owner, name)))
