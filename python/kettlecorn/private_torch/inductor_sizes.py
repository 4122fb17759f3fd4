"""Input sizes as symbols, and the conditions on them that tracing and lowering took for granted."""

import contextlib
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import sympy
import torch
from torch._dynamo.source import ConstantSource
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv
from torch.utils._sympy.functions import FloorDiv, Max, Mod, PythonMod
from torch.utils._sympy.numbers import int_oo
from torch.utils._sympy.printers import PythonPrinter
from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy

from kettlecorn.private_torch.inductor_fakes import Fakes

Values = dict[sympy.Symbol, sympy.Integer]

_NUMBERS = (int, float, torch.SymInt, torch.SymFloat)
_RELATIONS = {"__eq__": sympy.Eq, "__ne__": sympy.Ne, "__bool__": sympy.Ne}
_RELATIONS |= {"__lt__": sympy.Lt, "__le__": sympy.Le, "__gt__": sympy.Gt, "__ge__": sympy.Ge}


class _Environment(ShapeEnv):
    def _generate_unique_id(self, source_name: str) -> int:
        return int(source_name.removeprefix("s"))


def expression(size: Any) -> Any:
    """A size or other number, in terms of the symbols that are still free."""
    return size.node.expr if isinstance(size, torch.SymInt | torch.SymFloat | torch.SymBool) else sympy.sympify(size)


def _text(formula: Any) -> str:
    return str(PythonPrinter().doprint(formula))


def _holds(conditions: Iterable[Any], values: Values) -> bool:
    try:
        return all(condition.xreplace(values) is sympy.true for condition in conditions)
    except (ZeroDivisionError, AssertionError):  # PyTorch's `%` asserts that its operands are not negative.
        return False


def _from_one(conditions: Iterable[Any], values: Values) -> list[Any]:
    """The conditions, with `symbol >= 1` for `symbol >= 2` where the symbol's value is 1."""
    relaxed = {sympy.Ge(symbol, 2): sympy.Ge(symbol, 1, evaluate=False) for symbol in values if values[symbol] == 1}
    return [relaxed.get(condition, condition) for condition in conditions]


def _plain(condition: Any, ranges: dict[Any, Any]) -> Any:
    """The condition without a `max` that the ranges decide, and with all the symbols of an upper bound on its left."""

    def largest(*terms: Any) -> Any:
        least = max(terms, key=lambda term: bound_sympy(term, ranges).lower)
        floor = bound_sympy(least, ranges).lower
        return least if all(t is least or bound_sympy(t, ranges).upper <= floor for t in terms) else Max(*terms)

    condition = condition.replace(Max, largest)
    if isinstance(condition, sympy.LessThan):
        constant, rest = sympy.expand(condition.lhs - condition.rhs).as_coeff_Add()
        return sympy.Le(rest, -constant)
    return condition


def _multiple(condition: Any) -> tuple[sympy.Symbol, int] | None:
    """The symbol and the number, if the condition says that the one is a multiple of the other."""
    if isinstance(condition, sympy.Eq) and condition.rhs == 0 and isinstance(condition.lhs, Mod | PythonMod):
        size, divisor = condition.lhs.args
        if size.is_Symbol and divisor.is_Integer and divisor > 0:
            return size, int(divisor)
    return None


def _undecided(conditions: Sequence[Any], ranges: dict[Any, Any]) -> list[Any]:
    """The conditions that symbols are multiples of something, and the others that these and the ranges leave open."""
    multiples = dict(filter(None, map(_multiple, conditions)))
    products = {symbol: divisor * symbol for symbol, divisor in multiples.items()}
    quotients = {s: ValueRanges(-(-ranges[s].lower // d), FloorDiv(ranges[s].upper, d)) for s, d in multiples.items()}

    def follows(condition: Any) -> bool:
        reduced = condition.xreplace(products)
        return reduced is sympy.true or bound_sympy(reduced, {**ranges, **quotients}).lower is sympy.true

    return [condition for condition in conditions if _multiple(condition) or not follows(condition)]


def _is_upper_bound(condition: Any) -> bool:
    return isinstance(condition, sympy.LessThan) and bool(condition.rhs.is_Integer)


def _implies(first: Any, second: Any, ranges: Mapping[Any, Any]) -> bool:
    """Whether one upper bound provably makes another needless."""
    if not (_is_upper_bound(first) and _is_upper_bound(second)) or first.rhs > second.rhs:
        return False
    excess = first.lhs - second.lhs
    if not excess.is_polynomial():
        return False
    from_lowest = excess.xreplace({symbol: symbol + ranges[symbol].lower for symbol in excess.free_symbols})
    return all(factor >= 0 for factor in sympy.expand(from_lowest).as_coefficients_dict().values())


def _without_implied(conditions: Iterable[Any], ranges: Mapping[Any, Any]) -> list[Any]:
    kept: list[Any] = []
    for condition in conditions:
        if not any(_implies(other, condition, ranges) for other in kept):
            kept = [*(other for other in kept if not _implies(condition, other, ranges)), condition]
    return kept


class Sizes:
    """Symbols `s0`, `s1`, ... for sizes. What the model does with them fixes some, and ties others together."""

    def __init__(self) -> None:
        self.environment = _Environment()
        self.mode = Fakes(self.environment, allow_non_fake_inputs=True)
        self._sizes: dict[sympy.Symbol, torch.SymInt] = {}
        self._examples: Values = {}
        self._trials: dict[sympy.Symbol, list[int]] = {}
        self._comparisons: set[Any] = set()

    @contextlib.contextmanager
    def noting_comparisons(self, file: str | None) -> Iterator[None]:
        """Keeps what the file's code finds when it compares sizes. PyTorch leaves out what is true from 2 up."""

        def noting(name: str) -> Any:
            def method(size: torch.SymInt, *other: Any) -> Any:
                if sys._getframe(1).f_code.co_filename == file and all(isinstance(x, _NUMBERS) for x in other):
                    found = _RELATIONS[name](expression(size), expression(other[0] if other else 0))
                    self._comparisons.add(found if _holds([found], self._examples) else sympy.Not(found))
                return originals[name](size, *other)

            return method

        originals = {name: getattr(torch.SymInt, name) for name in _RELATIONS}
        try:
            for name in _RELATIONS:
                setattr(torch.SymInt, name, noting(name))
            yield
        finally:
            for name, original in originals.items():
                setattr(torch.SymInt, name, original)

    def _add(self, example: int, trials: list[int]) -> torch.SymInt:
        source = ConstantSource(f"s{len(self._sizes)}")
        symbol = self.environment.create_symbol(example, source, DimDynamic.DYNAMIC)
        size = self.environment.create_symintnode(symbol, hint=example)
        assert isinstance(size, torch.SymInt), "sizes of 0 and 1 cannot vary"
        self._sizes[symbol], self._examples[symbol], self._trials[symbol] = size, sympy.Integer(example), trials
        return size

    def stand_in(self, tensor: torch.Tensor, trials: list[list[int]]) -> torch.Tensor:
        """A fake tensor like this one. An axis is a symbol if `trials` lists other values to try for it."""
        shape = [self._add(size, values) if values else size for size, values in zip(tensor.shape, trials, strict=True)]
        with self.mode:
            return torch.empty(shape, dtype=tensor.dtype)

    def free(self) -> dict[sympy.Symbol, torch.SymInt]:
        return {symbol: size for symbol, size in self._sizes.items() if expression(size) == symbol}

    def definitions(self) -> dict[str, str]:
        """Every symbol in terms of the free ones."""
        return {symbol.name: _text(expression(size)) for symbol, size in self._sizes.items()}

    def _resolved(self, conditions: Iterable[Any]) -> list[Any]:
        """The conditions in terms of the free symbols, each once."""
        definitions = {symbol: expression(size) for symbol, size in self._sizes.items()}
        resolved = dict.fromkeys(condition.xreplace(definitions) for condition in conditions)
        return [condition for condition in resolved if condition is not sympy.true]

    def _bounds(self, symbols: Iterable[sympy.Symbol]) -> list[Any]:
        ranges = [(symbol, self.environment.var_to_range[symbol]) for symbol in symbols]
        lower = [sympy.Ge(symbol, limits.lower) for symbol, limits in ranges]
        upper = [sympy.Le(symbol, limits.upper) for symbol, limits in ranges if limits.upper != int_oo]
        return self._resolved(lower + upper)

    def _guards(self) -> list[Any]:
        deferred = [check.expr for checks in self.environment.deferred_runtime_asserts.values() for check in checks]
        guards = self._resolved([*(guard.expr for guard in self.environment.guards), *deferred])
        return self._bounds(self._sizes) + guards

    def assumptions(self) -> list[str]:
        """All that the call has found out about its sizes, for comparing with another call."""
        return sorted({*map(str, [*self._guards(), *self._comparisons, *self.definitions().items()])})

    def other_sizes(self, size: Any) -> list[int]:
        """Some other values that the conditions allow for a size, each from another value of one of its symbols."""
        formula, conditions = expression(size), self._guards()
        tried = [
            {**self._examples, symbol: sympy.Integer(value)}
            for symbol in formula.free_symbols
            for value in (*self._trials[symbol], 3 * self._examples[symbol])
        ]
        return sorted({int(formula.xreplace(values)) for values in tried if _holds(conditions, values)})

    def settle(self) -> Values:
        """Other values for the free symbols, under which every condition holds. Fixes each symbol that has none."""
        conditions = self._guards()
        values = dict(self._examples)
        for symbol, size in self.free().items():
            relevant = [condition for condition in conditions if symbol in condition.free_symbols]
            # Sizes that are equal by chance would hide a kernel that takes one for the other.
            taken = [values[other] for other in self.free()]
            trials = map(sympy.Integer, sorted(self._trials[symbol], key=taken.__contains__))
            if found := next((trial for trial in trials if _holds(relevant, {**values, symbol: trial})), None):
                values[symbol] = found
            else:
                int(size)
        assert all(values[symbol] != self._examples[symbol] for symbol in self.free())
        return values

    def batches_at_one(self, inputs: Sequence[torch.Tensor]) -> Values:
        """The traced values, with 1 for each symbol that only inputs' first axes have, if no condition forbids it.

        Tracing takes every symbol for at least 2 without recording it, so a run must still show that 1 is right.
        """
        elsewhere = {symbol for x in inputs for size in x.shape[1:] for symbol in expression(size).free_symbols}
        values = dict(self._examples)
        for symbol in (symbol for symbol in self.free() if symbol not in elsewhere):
            trial = {**values, symbol: sympy.S.One}
            if _holds(_from_one(self._guards(), trial), trial) and self._compares_alike(symbol, trial):
                values = trial
        return values

    def _compares_alike(self, symbol: sympy.Symbol, trial: Values) -> bool:
        """Whether the model takes its branches when the symbol is 1, also with the other sizes at their least."""
        comparisons = [found for found in self._resolved(self._comparisons) if symbol in found.free_symbols]
        least = {other: sympy.Integer(min(value, 2)) for other, value in trial.items()}
        true_at_two = [found for found in comparisons if _holds([found], {**least, symbol: sympy.Integer(2)})]
        return _holds(comparisons, trial) and _holds(true_at_two, least)

    def conditions(self, least: Values) -> list[str]:
        """Python expressions in the free symbols. Where all are true, the traced and lowered code is right.

        They admit 1 for the symbols that have that value in `least`.
        """
        ranges = dict(self.environment.var_to_range)
        ranges.update({symbol: ValueRanges(1, ranges[symbol].upper) for symbol in least if least[symbol] == 1})
        guards = dict.fromkeys(_plain(guard, ranges) for guard in _from_one(self._guards(), least))
        open_guards = _undecided(list(guards), ranges)
        # The ranges come first: the other conditions were simplified under them.
        bounds = _from_one(self._bounds(self.free()), least)
        return [_text(condition) for condition in _without_implied(bounds + open_guards, ranges)]


def settled_shape(tensor: torch.Tensor) -> list[Any]:
    """The shape, with plain integers for the symbols that have been fixed."""
    return [int(size) if expression(size).is_number else size for size in tensor.shape]


def shape_text(tensor: torch.Tensor) -> list[str]:
    return [_text(expression(size)) for size in tensor.shape]


def shape_at(tensor: torch.Tensor, values: Values) -> list[int]:
    return [int(expression(size).xreplace(values)) for size in tensor.shape]
