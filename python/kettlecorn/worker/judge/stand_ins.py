"""Meta tensors have no values, so a read of one at full size gets what the same line read at the shrunk size."""

import itertools
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from kettlecorn.private_torch.dispatch import unobserved
from kettlecorn.worker.judge.tracer import candidate_line, to_list

SCALAR_READ = "_local_scalar_dense"  # the operator behind `item`, `float`, `int` and `bool`
_MOST_ELEMENTS = 1 << 16
_FAR = 2**40  # beyond any threshold on a size

_Place = tuple[int, torch.dtype]


class Reads:
    """The values that each line of the candidate read, in the last call in which it read any."""

    def __init__(self) -> None:
        self.values: dict[_Place, list[Any]] = {}
        self._in_this_call: set[_Place] = set()

    def begin_call(self) -> None:
        self._in_this_call.clear()

    def note(self, tensor: torch.Tensor) -> None:
        with unobserved():
            if not tensor.is_meta and tensor.layout == torch.strided and 0 < tensor.numel() <= _MOST_ELEMENTS:
                place = candidate_line(), tensor.dtype
                if place not in self._in_this_call:
                    self._in_this_call.add(place)
                    self.values[place] = []
                self.values[place] += to_list(tensor.reshape(-1))


def _may_be_size(value: Any) -> bool:
    return not isinstance(value, float) or (value > 1.5 and abs(value - round(value, 0)) < 1e-3)


class StandIns(TorchFunctionMode):
    """Answers `tolist` and `numpy` on meta tensors. With `far`, each answer is very unlike what was read."""

    def __init__(self, reads: Reads, far: bool) -> None:
        super().__init__()
        self._values = {place: itertools.cycle(tuple(read)) for place, read in reads.values.items()}
        self._far = far
        self.used = False
        self.may_be_size = False  # the candidate may have compared an answer with a shape

    def take(self, tensor: torch.Tensor) -> list[Any]:
        values = self._values.get((candidate_line(), tensor.dtype))
        if values is None or tensor.numel() > _MOST_ELEMENTS:
            raise LookupError(f"line {candidate_line()} reads values for which the smaller size gave no stand-in")
        taken = list(itertools.islice(values, tensor.numel()))
        self.used = True
        self.may_be_size |= any(map(_may_be_size, taken))
        if not self._far:
            return taken
        return [not value if isinstance(value, bool) else abs(value) + _FAR for value in taken]

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        if name in ("cpu", "to", "tolist", "numpy") and args[0].is_meta:
            if name in ("tolist", "numpy"):
                values = self.take(args[0])
                with unobserved():
                    dtype = torch.float64 if args[0].is_floating_point() else None
                    return function(torch.tensor(values, dtype=dtype, device="cpu").view(args[0].shape))
            targets = [str(value) for value in (*args[1:], *kwargs.values()) if isinstance(value, str | torch.device)]
            if name == "cpu" or (targets == ["cpu"] and len(args) + len(kwargs) == 2):
                self.used = True
                return args[0]
        return function(*args, **kwargs)
