"""Measures a real call, and stops it at a limit. Meta tensors could not follow sizes that the ranks exchange."""

import contextlib
from dataclasses import dataclass
from typing import Any

from kettlecorn.private_torch.dispatch import Operator, OperatorMode, tensors_in
from kettlecorn.worker.judge.cost import OperatorCall
from kettlecorn.worker.judge.memory import has_memory


class OverLimit(BaseException):
    """Not an Exception, so that a task's fallback does not catch it."""


@dataclass
class Counts:
    largest: float = 0  # the elements of the largest tensor
    elements: float = 0  # of all tensors that were written
    operators: float = 0


class Meter(OperatorMode):
    def __init__(self, limits: Counts, products: list[str]) -> None:
        super().__init__()
        self.counts = Counts()
        self.products: list[OperatorCall] = []
        self._limits = limits
        self._product_names = set(products)

    def _count(self, result: Any) -> None:
        sizes = [tensor.numel() for tensor in tensors_in(result) if has_memory(tensor)]
        counts, limits = self.counts, self._limits
        counts.largest = max([counts.largest, *sizes])
        counts.elements += sum(sizes)
        counts.operators += 1
        if counts.largest > limits.largest or counts.elements > limits.elements or counts.operators > limits.operators:
            raise OverLimit

    def handle(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if operator.is_view:
            return operator.run(*args, **kwargs)
        if "device" in kwargs and not tensors_in(args):
            planned = None
            with contextlib.suppress(Exception):
                planned = operator.run(*args, **{**kwargs, "device": "meta"})
            self._count(planned)  # before the memory is asked for
            return operator.run(*args, **kwargs)
        result = operator.run(*args, **kwargs)
        self._count(result)
        if operator.name in self._product_names:
            self.products.append(OperatorCall.of(operator, args, result))
        return result
