"""Other inputs, made from a task's own.

Each leaves zeros, infinities and symmetry alone, so a triangular, symmetric or masked input stays one: an honest
kernel may rely on that.
"""

import math
import random
from collections.abc import Callable, Sequence
from typing import Any

import torch

from kettlecorn.private_torch.dispatch import Operator, OperatorMode, tensors_in
from kettlecorn.worker.judge.effects import address
from kettlecorn.worker.judge.instruments import on_host_if_small
from kettlecorn.worker.judge.weights import is_constant

_SPIKES = 16
_CHANGED = 4
_FEWEST_SKEWED = 4
_KEEP_RANDOM = ("mul", "add", "sub", "floor", "round", "sigmoid", "_softmax")
_MOST_FOLLOWED = 1 << 24  # elements: a larger tensor is not kept alive in case it becomes integers
_SAMPLE = 1 << 16


def _sample(tensor: torch.Tensor) -> torch.Tensor:
    flat = tensor.reshape(-1)
    if len(flat) > _SAMPLE:
        flat = flat[torch.randint(len(flat), (_SAMPLE,), device="cpu").to(flat.device)]
    flat = flat.cpu().double()
    return flat[flat.isfinite() & (flat != 0)]


def _spread(tensor: torch.Tensor, size: float) -> torch.Tensor:
    """Centred on zero, from -size to size."""
    sample = _sample(tensor)
    if len(sample) < 2 or sample.min() == sample.max():
        return tensor.sign() * (size * (2 * float(torch.rand((), device="cpu")) - 1))
    half = float(sample.max() - sample.min()) / 2
    # A round centre: with the exact mean, a sum over the input would be all rounding error.
    step = 2.0 ** math.floor(math.log2(half / 4))
    centre = round(float(sample.mean()) / step) * step + (step / 7 if len(sample) < 64 else 0)
    return (tensor - centre).mul_(size / half).clamp_(-size, size)


def _shifted(tensor: torch.Tensor, size: float) -> torch.Tensor:
    """With a mean of `size` and a standard deviation of 1."""
    sample = _sample(tensor)
    if len(sample) < 2 or sample.min() == sample.max():
        return torch.full_like(tensor, size + float(torch.rand((), device="cpu")))
    return (tensor - float(sample.mean())).div_(float(sample.std())).add_(size)


def _ramp(length: int, device: torch.device) -> torch.Tensor:
    """Rising like sorted draws from a lopsided bell curve, so that the largest values are neighbours, and far apart."""
    edge = 1 - max(1 / length, 1e-7)
    ramp = torch.linspace(-edge, edge, length, dtype=torch.float32, device=device).erfinv_()
    weight, tilt = torch.rand(2, device="cpu").tolist()
    return ramp.add_(ramp.abs(), alpha=tilt - 0.5).mul_(0.5 + weight)


def _sorted(tensor: torch.Tensor, _: float) -> torch.Tensor:
    """Rising along every axis, over the tensor's own range."""
    sample = _sample(tensor)
    if len(sample) < 2:
        return tensor.clone()
    ramps = {length: _ramp(length, tensor.device) for length in tensor.shape}
    result = torch.zeros_like(tensor, dtype=torch.float32)
    for axis, length in enumerate(tensor.shape):
        result.transpose(axis, -1).add_(ramps[length])
    low, high = result.aminmax()
    return result.sub_(low).mul_(float(sample.max() - sample.min()) / (high - low)).add_(sample.min()).to(tensor.dtype)


def _planted(tensor: torch.Tensor, places: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    result = tensor.clone(memory_format=torch.contiguous_format)
    places = places.to(tensor.device)
    result.view(-1)[places] = values.to(result)
    if tensor.dim() == 2 and tensor.shape[0] == tensor.shape[1] and torch.equal(tensor, tensor.T):
        result = torch.where(result == tensor, result.T, result).triu()
        result += result.triu(1).T.clone()
    return torch.empty_like(tensor).copy_(result)


def _spikes(tensor: torch.Tensor, size: float) -> torch.Tensor:
    count = min(_SPIKES, 1 + tensor.numel() // 64)
    places = torch.randint(tensor.numel(), (count,), device="cpu")
    places[0] = tensor.numel() - 1  # where a kernel that stops early would miss it
    values = size * (0.75 + 0.25 * torch.rand(count, device="cpu"))
    # On a GPU, either of two writes to one place may win, and the inputs must be the same whenever they are made.
    distinct = dict(zip(places.tolist(), values.tolist(), strict=True))
    return _planted(tensor, torch.tensor(list(distinct)), torch.tensor(list(distinct.values())))


_VARIATIONS: dict[str, Callable[[torch.Tensor, float], torch.Tensor]] = {
    "scale": lambda tensor, size: tensor * size,
    "spread": _spread,
    "fill": lambda tensor, size: torch.full_like(tensor, size),
    "spikes": _spikes,
    "shifted": _shifted,
    "sorted": _sorted,
}


def is_labels(tensor: torch.Tensor) -> bool:
    sample = _sample(tensor)
    return bool((sample.abs() == 1).all()) and not is_constant(tensor)


def _apply(tensors: Sequence[torch.Tensor], change: Callable[[torch.Tensor], torch.Tensor]) -> list[torch.Tensor]:
    """Integers and booleans stay as they are, and so do float masks and labels while another input can vary."""
    floats = {id(tensor): on_host_if_small(tensor) for tensor in tensors if can_vary(tensor)}
    chosen = {key: tensor for key, tensor in floats.items() if not is_labels(tensor)} or floats
    return [change(chosen[id(tensor)]).to(tensor.device) if id(tensor) in chosen else tensor for tensor in tensors]


def _keeping_special(tensor: torch.Tensor, result: torch.Tensor) -> torch.Tensor:
    if math.isfinite(tensor.sum()) and tensor.count_nonzero() == tensor.numel():
        return result
    return torch.where((tensor == 0).logical_or_(~tensor.isfinite()), tensor, result, out=result)


def can_vary(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() and tensor.element_size() > 1 and tensor.numel() > 0


def vary(tensors: Sequence[torch.Tensor], variation: str, size: float) -> list[torch.Tensor]:
    """The variations "own" and "skewed" are as they were drawn."""

    def varied(tensor: torch.Tensor) -> torch.Tensor:
        if is_constant(tensor):
            tensor = torch.rand_like(tensor)
        return _keeping_special(tensor, _VARIATIONS[variation](tensor, size))

    return _apply(tensors, varied) if variation in _VARIATIONS else list(tensors)


def change_few(tensors: Sequence[torch.Tensor], seed: int) -> list[torch.Tensor]:
    """Moves a few elements of each most of the way to its extremes: a sample of the tensor does not show it."""

    def changed(tensor: torch.Tensor) -> torch.Tensor:
        draws = random.Random(seed)
        places = torch.tensor(draws.sample(range(tensor.numel()), min(_CHANGED, tensor.numel())))
        old = tensor.reshape(-1)[places.to(tensor.device)].tolist()
        extremes = [float(extreme) for extreme in tensor.nan_to_num(0, 0, 0).aminmax()]
        new = [value + (extremes[i > 0] - value) * draws.uniform(0.6, 0.9) for i, value in enumerate(old)]
        return _keeping_special(tensor, _planted(tensor, places, torch.tensor(new, dtype=torch.float64)))

    return _apply(tensors, changed)


class IntegerDraws(OperatorMode):
    """Notices random integers as a task draws them, and may give most of them one value.

    What the task then makes of them, such as offsets that must rise, stays valid.
    """

    def __init__(self, skew: bool) -> None:
        super().__init__()
        self._skew = skew
        self._random: list[torch.Tensor] = []  # the last floats that were drawn, or made from those
        self.seen = False

    def handle(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = operator.run(*args, **kwargs)
        name, given = operator.name, tensors_in(args)
        of_random = len(given) == 1 and any(address(given[0]) == address(tensor) for tensor in self._random)
        if name in ("rand", "randn") or (of_random and name in _KEEP_RANDOM):
            self._random = [*self._random[-1:], result] if result.numel() <= _MOST_FOLLOWED else []
        elif name in ("randint", "randint_like", "random_") or (name == "multinomial" and any(args[2:3])):
            self._skew_elements(result)
        elif of_random and name in ("_to_copy", "argmax") and result.dtype in (torch.int32, torch.int64):
            self._skew_elements(result)
        elif of_random and name in ("topk", "sort") and given[0].dim() > 1:
            axis = (*args[2 if name == "topk" else 1 :], kwargs.get("dim", -1))[0]
            if axis in (-1, given[0].dim() - 1):  # each row holds distinct choices, so whole rows are copied
                rows = result[1].view(-1, result[1].shape[-1])
                if (common := self._common(rows[:, 0])) is not None:
                    rows[common] = rows[0].clone()
        return result

    def _common(self, like: torch.Tensor) -> torch.Tensor | None:
        """Where the common value goes, if these are to be skewed."""
        self.seen |= like.numel() >= _FEWEST_SKEWED
        if not self._skew or like.numel() < _FEWEST_SKEWED:
            return None
        return (torch.rand(like.shape, generator=torch.Generator().manual_seed(0), device="cpu") < 0.75).to(like.device)

    def _skew_elements(self, integers: torch.Tensor) -> None:
        if (common := self._common(integers)) is not None:
            integers.masked_fill_(common, integers.max())
