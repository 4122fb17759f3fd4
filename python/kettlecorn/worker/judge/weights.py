"""A model's tensors: listing them, perturbing them, and putting them back after a call has changed them."""

import contextlib
import math
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from kettlecorn.worker import contents
from kettlecorn.worker.judge.instruments import digest_values
from kettlecorn.worker.judge.measure import summarise
from kettlecorn.worker.judge.shared_buffer import dtype_name

_TINY = 0.1  # a parameter that starts below this would hide whatever it scales
_SAMPLE = 1 << 12
_CONTAINERS = (dict, OrderedDict, defaultdict, list, set)


@dataclass
class Slot:
    owner: torch.nn.Module
    field: str
    kind: str  # "parameter", "buffer" (in the state_dict) or "attribute"

    @property
    def tensor(self) -> torch.Tensor:
        tensor: torch.Tensor = getattr(self.owner, self.field)
        return tensor


def slots_of(model: torch.nn.Module) -> dict[str, Slot]:
    saved = set(model.state_dict(keep_vars=True))
    slots = {}
    for path, owner in model.named_modules(remove_duplicate=False):
        parameters = contents.parameters(owner, recurse=False, remove_duplicate=False)
        buffers = contents.buffers(owner, recurse=False, remove_duplicate=False)
        for field, value in {**parameters, **buffers, **vars(owner)}.items():
            if isinstance(value, torch.Tensor) and value.layout == torch.strided:
                name = f"{path}.{field}" if path else field
                kind = "parameter" if field in parameters else "buffer" if name in saved else "attribute"
                slots[name] = Slot(owner, field, kind)
    return slots


def tensors_of(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    return {name: slot.tensor for name, slot in slots_of(model).items()}


def has_lazy_parameters(model: torch.nn.Module) -> bool:
    return any(torch.nn.parameter.is_lazy(parameter) for parameter in contents.parameters(model).values())


def convert(tensor: torch.Tensor, device: str, dtype: torch.dtype) -> torch.Tensor:
    """Moves a tensor, and casts it if it is float32, the type that a task is written in."""
    return tensor.to(device, dtype if tensor.dtype == torch.float32 else tensor.dtype)


def convert_model(model: torch.nn.Module, device: str, dtype: torch.dtype) -> None:
    """Like `model.to`, but tensors held as plain attributes go along."""
    model.to(device)
    if dtype != torch.float32:
        model.to(dtype)
    for owner in contents.modules(model):
        fields = vars(owner)
        fields.update({name: convert(v, device, dtype) for name, v in fields.items() if type(v) is torch.Tensor})


def is_constant(tensor: torch.Tensor) -> bool:
    flat = tensor.reshape(-1)
    return all(bool((part == flat[:1]).all()) for part in (flat[:_SAMPLE], flat))


@dataclass
class Weight:
    """src/judge/binding.hpp describes the fields."""

    name: str
    same_as: str
    kind: str
    shape: list[int]
    dtype: str
    constant: bool
    digest: int
    unordered_digest: int
    seeded: bool = False
    stateful: bool = False
    perturbed: bool = False
    gain: float = 1.0


def describe(slots: dict[str, Slot]) -> list[Weight]:
    described = []
    first_names: dict[int, str] = {}
    for name, slot in slots.items():
        tensor = slot.tensor.detach()
        words = tensor.contiguous().view(-1).view(torch.int32 if tensor.element_size() >= 4 else torch.uint8)
        described.append(
            Weight(
                name=name,
                same_as=first_names.setdefault(id(slot.tensor), name),
                kind=slot.kind,
                shape=list(tensor.shape),
                dtype=dtype_name(tensor.dtype),
                constant=is_constant(tensor),
                digest=digest_values(tensor.cpu()),
                unordered_digest=int(words.sum(dtype=torch.int32)),
            )
        )
    return described


def _holds_statistics(owner: torch.nn.Module) -> bool:
    return all(isinstance(getattr(owner, name, None), torch.Tensor) for name in ("running_mean", "running_var"))


def _perturb_constant(slot: Slot, uniform: Callable[[torch.Tensor], torch.Tensor], allow_negative: bool) -> None:
    tensor = slot.tensor
    value = float(tensor.reshape(-1)[0])
    if not math.isfinite(value):
        return
    if value != 0 and (abs(value) >= _TINY or slot.kind != "parameter"):
        tensor.mul_(0.5 + uniform(tensor))
        return
    sizes = [size for size in tensor.shape if size > 1]
    fresh = (0.25 + 0.5 * uniform(tensor)) / math.sqrt(math.prod(sizes[1:]))
    if value == 0 and allow_negative:
        fresh *= torch.where(uniform(tensor) < 0.5, -1, 1)
    tensor.copy_(-fresh if value < 0 else fresh)


@contextlib.contextmanager
def _measuring(owners: list[torch.nn.Module]) -> Iterator[None]:
    """Inside it, a call replaces these layers' running statistics with the batch's."""
    before = [(owner.training, getattr(owner, "momentum", None)) for owner in owners]
    for owner in owners:
        vars(owner).update(training=True, momentum=1.0)
    try:
        yield
    finally:
        for owner, (training, momentum) in zip(owners, before, strict=True):
            vars(owner).update(training=training, momentum=momentum)


class Attributes:
    """What the modules hold now. Calls may leave more on them, such as a cache, or a flag that says they have run."""

    def __init__(self, model: torch.nn.Module) -> None:
        self._saved: dict[int, tuple[Any, Any]] = {}
        pending: list[Any] = [vars(owner) for owner in contents.modules(model)]
        while pending:
            value = pending.pop()
            if type(value) in _CONTAINERS and id(value) not in self._saved:
                self._saved[id(value)] = value, value.copy()
                pending += value.values() if isinstance(value, dict) else value

    def have_changed(self) -> bool:
        def identities(container: Any) -> list[int]:
            return list(map(id, container.values() if isinstance(container, dict) else container))

        return any(identities(container) != identities(items) for container, items in self._saved.values())

    def restore(self) -> None:
        for container, items in self._saved.values():
            container.clear()
            (container.extend if isinstance(container, list) else container.update)(items)


@contextlib.contextmanager
def forgetting(model: torch.nn.Module) -> Iterator[None]:
    """Undoes what calls inside it leave on the modules, such as a cache of weights that are about to change.

    A slot that gets another tensor keeps it: that is the model's state, which `Snapshot` puts back.
    """
    slots, attributes = slots_of(model).values(), Attributes(model)
    try:
        yield
    finally:
        tensors = [getattr(slot.owner, slot.field, None) for slot in slots]
        attributes.restore()
        for slot, tensor in zip(slots, tensors, strict=True):
            if isinstance(tensor, torch.Tensor) and tensor is not slot.tensor:
                setattr(slot.owner, slot.field, tensor)


def _amplify(model: torch.nn.Module) -> dict[str, float]:
    """Scales each smaller matrix or filter up to the size at which a layer and a ReLU keep their input's variance."""
    factors: dict[torch.nn.Parameter, float] = {}
    for weight in contents.parameters(model).values():
        if weight.dim() > 1 and weight.is_floating_point() and weight.numel() > 0:
            rms, not_finite = summarise(weight.data)
            if not not_finite and 0 < rms < (wanted := math.sqrt(2 * len(weight) / weight.numel())):
                factors[weight] = wanted / rms
    for weight, factor in factors.items():
        weight.data = weight.data * factor
    named = contents.parameters(model, remove_duplicate=False)
    return {name: factors[weight] for name, weight in named.items() if weight in factors}


def perturb(
    model: torch.nn.Module, seed: int, allow_negative: bool, call: Callable[[], Any], amplifies: bool = False
) -> dict[str, float]:
    """Changes every saved float tensor that starts constant, and sets running statistics near one batch's.

    Returns the gain of each weight that it has amplified.
    """
    generator = torch.Generator().manual_seed(seed)

    def uniform(like: torch.Tensor) -> torch.Tensor:
        return torch.rand(like.shape, generator=generator, device="cpu").to(like)

    owners = [owner for owner in contents.modules(model) if _holds_statistics(owner)]
    for slot in slots_of(model).values():
        tensor = slot.tensor
        is_statistic = slot.field.startswith("running_") and _holds_statistics(slot.owner)
        is_weight = slot.kind != "attribute" and tensor.is_floating_point() and tensor.numel() > 0
        if is_weight and not is_statistic and is_constant(tensor):
            tensor.data = tensor.data.contiguous()  # an expanded tensor cannot be written to
            _perturb_constant(slot, uniform, allow_negative)
    amplified = _amplify(model) if amplifies else {}
    if owners:
        # A batch of one value has no variance.
        with forgetting(model), _measuring(owners), contextlib.suppress(ValueError):
            call()
    for owner in owners:
        mean, variance = (getattr(owner, name).data for name in ("running_mean", "running_var"))
        # A channel that barely varied in this batch would magnify every rounding error.
        variance.add_(0.1 * variance.mean() + 0.01 * mean.square().mean() + 1e-4).mul_(0.75 + 0.5 * uniform(variance))
        mean.add_((uniform(mean) - 0.5) * 0.5 * variance.sqrt())
    return amplified


class Snapshot:
    """The present value of some slots, whether a call changes them in place or replaces them."""

    def __init__(self, slots: dict[str, Slot]) -> None:
        self._saved = {name: (slot, slot.tensor, slot.tensor.detach().clone()) for name, slot in slots.items()}

    def names(self) -> list[str]:
        return list(self._saved)

    def changed(self) -> list[str]:
        return [
            name
            for name, (slot, tensor, copy) in self._saved.items()
            if slot.tensor is not tensor or digest_values(tensor) != digest_values(copy)
        ]

    def restore(self) -> None:
        for slot, tensor, copy in self._saved.values():
            if not tensor.is_leaf:  # The last call wrote into it, with a graph.
                tensor.detach_()
            tensor.data = copy.clone()
            setattr(slot.owner, slot.field, tensor)
