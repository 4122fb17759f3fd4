"""What a reference's call does besides returning: the inputs that it writes to, the floats that it uses, and so on."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch

from kettlecorn.private_torch.dispatch import Operator, OperatorMode, tensors_in
from kettlecorn.worker.judge.memory import has_memory
from kettlecorn.worker.judge.rounding import SIXTEEN_BITS

_STEPS = {"round", "floor", "ceil", "trunc", "sign"}


def address(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().data_ptr() if has_memory(tensor) else 0


def random_state() -> list[bytes]:
    states = [torch.get_rng_state(), *([torch.cuda.get_rng_state()] if torch.cuda.is_initialized() else [])]
    return [state.numpy().tobytes() for state in states]


class Effects(OperatorMode):
    def __init__(self) -> None:
        super().__init__()
        self.writers: defaultdict[int, set[str]] = defaultdict(set)  # the operators that wrote to each address
        self.chooses = False  # it takes a step, at which the smallest error may change the result by much
        self._dtypes: set[torch.dtype] = set()

    def handle(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        for place, name in () if operator.is_view else operator.written:
            for tensor in tensors_in(args[place] if place < len(args) else kwargs.get(name)):
                self.writers[address(tensor)].add(operator.name)
        result = operator.run(*args, **kwargs)
        dtypes = [tensor.dtype for tensor in tensors_in(result)]
        self._dtypes.update(dtypes)
        is_discrete = any(dtype.itemsize == 1 or not dtype.is_floating_point for dtype in dtypes)
        if is_discrete or operator.name.strip("_") in _STEPS:
            self.chooses |= any(tensor.is_floating_point() for tensor in tensors_in(args))
        return result

    def roundoff(self, others: Sequence[torch.Tensor]) -> float:
        """The largest relative error of rounding to a 16-bit float that the call or `others` have; 0 for none."""
        dtypes = self._dtypes.union(tensor.dtype for tensor in others)
        return max((torch.finfo(dtype).eps / 2 for dtype in SIXTEEN_BITS if dtype in dtypes), default=0.0)


class Collisions(OperatorMode):
    """Notices a scatter that writes twice to one place, where any of the values may win."""

    def __init__(self) -> None:
        super().__init__()
        self.seen = False

    def handle(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        counts = _write_counts(operator.name.strip("_"), args, kwargs)
        self.seen |= counts is not None and bool((counts > 1).any())
        return operator.run(*args, **kwargs)


def _write_counts(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> torch.Tensor | None:
    if name == "index_copy":
        return torch.bincount(args[2].reshape(-1))
    if name == "scatter" and isinstance(args[3], torch.Tensor) and "reduce" not in kwargs:
        ones = torch.ones_like(args[2], dtype=torch.int32)
        return ones.new_zeros(args[0].shape).scatter_add_(args[1], args[2], ones)
    if name in ("index_put", "index_put_impl") and args[2].numel() > 1 and not any(args[3:4]):
        counts = torch.zeros_like(args[0], dtype=torch.int32)
        return torch.ops.aten.index_put_(counts, args[1], counts.new_ones(()), True)  # type: ignore[no-any-return]
    return None
