"""A task's model with its weights: makes the inputs of each trial, and gives the outputs for them."""

import contextlib
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import torch

from kettlecorn.worker.judge import effects, instruments, measure, members, variations, weights
from kettlecorn.worker.judge.memory import ZeroedMemory
from kettlecorn.worker.judge.setup import Setup
from kettlecorn.worker.judge.shared_buffer import SharedBuffer, bytes_needed
from kettlecorn.worker.judge.values import Inputs, Outputs
from kettlecorn.worker.tasks import load_task, seed_everything

_CACHED_BYTES = {"cpu": 256 << 20, "cuda": 2 << 30}
SNAPSHOT_BYTES = 64 << 20  # larger parameters are taken not to change during a call

Copy = Callable[[torch.Tensor], torch.Tensor]


@dataclass
class Trial:
    """src/judge/trials.hpp describes the fields."""

    variation: str
    size: float
    seed: int
    cache: bool
    index: int
    refill: bool
    few_changed: bool
    by_member: bool


class Reference:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.model = self.build()
        self.snapshot = weights.Snapshot({})
        self.context: Callable[[], Any] = contextlib.nullcontext
        self.buffers: dict[int, SharedBuffer] = {}
        self.cases: dict[tuple[int, bool], tuple[Inputs, Outputs]] = {}
        self.cached_bytes = 0
        self.first: Outputs | None = None  # the outputs that others are contrasted with
        self.precise: torch.nn.Module | None = None
        self.baseline: Any = None
        # Known once a call has been observed.
        self.draws_integers: bool | None = None
        self.is_random = False
        self.chooses = False  # see `Effects`
        self.roundoff = 0.0
        self.changed: list[int] = []  # the inputs that it writes to
        self.written: list[int] = []  # those of them that a candidate must write to as well
        self.uneven: set[members.Sizes] = set()

    def build(self) -> torch.nn.Module:
        self.task = load_task(self.setup.source, self.setup.entry_point, self.setup.overrides)
        with ZeroedMemory():
            return self.setup.build(self.task)

    def has_room(self, size: int) -> bool:
        return self.cached_bytes + size <= _CACHED_BYTES[self.setup.device]

    def call_get_inputs(self, trial: Trial) -> Inputs:
        try:
            with torch.device(self.setup.device):
                return Inputs.of(self.task.inputs(trial.seed))
        except Exception:  # written for the CPU
            return Inputs.of(self.task.inputs(trial.seed))

    def draw(self, trial: Trial) -> Inputs:
        skew = trial.variation == "skewed"
        if self.draws_integers is not None and not skew:
            return self.call_get_inputs(trial)
        with variations.IntegerDraws(skew) as integers:
            drawn = self.call_get_inputs(trial)
        self.draws_integers = integers.seen
        return drawn

    def vary(self, drawn: Inputs, trial: Trial) -> Sequence[torch.Tensor]:
        varied = variations.vary([t.to(self.setup.device) for t in drawn.tensors], trial.variation, trial.size)
        return [weights.convert(tensor, self.setup.device, self.setup.dtype) for tensor in varied]

    def inputs(self, trial: Trial) -> Inputs:
        drawn = self.draw(trial)
        varied = self.vary(drawn, trial)
        return drawn.with_tensors(variations.change_few(varied, trial.seed) if trial.few_changed else varied)

    def prepare(self, inputs: Inputs, copy: Copy = torch.clone) -> tuple[Inputs, list[Any]]:
        """A copy of the inputs, since `forward` may change them, and the model as it was before any call."""
        self.snapshot.restore()
        seed_everything(self.setup.seed)
        given = inputs.with_tensors([copy(tensor) for tensor in inputs.tensors])
        return given, given.arguments()

    def call(self, given: Inputs, arguments: list[Any], model: Any = None, mode: Any = None) -> Outputs:
        written = given.aliases(self.written)
        with self.context(), mode or contextlib.nullcontext():
            result = (self.model if model is None else model)(*arguments)
        return Outputs.expected(result).with_written(written)

    def run(self, inputs: Inputs, model: Any = None, mode: Any = None, copy: Copy = torch.clone) -> Outputs:
        outputs = self.call(*self.prepare(inputs, copy), model, mode)
        if sum(tensor.nbytes for tensor in outputs.tensors) < SNAPSHOT_BYTES:
            outputs.tensors = [tensor.clone() for tensor in outputs.tensors]  # it may be a buffer that is used again
        return outputs

    def observe(self, inputs: Inputs, activations: list[str], mode: Any = None) -> Outputs:
        """The first call, which shows what every call does besides returning."""
        given, arguments = self.prepare(inputs)
        aliases = given.aliases(range(len(given.tensors)))
        state = effects.random_state()
        with mode or contextlib.nullcontext():
            outputs = self.call(given, arguments, mode=(seen := effects.Effects()))
        self.is_random = effects.random_state() != state
        self.chooses = seen.chooses
        self.roundoff = seen.roundoff(inputs.tensors)
        self.uneven = members.uneven_sizes(inputs.tensors)
        returned = {effects.address(tensor) for tensor in outputs.tensors}
        for index, tensor in aliases.items():
            writers = seen.writers[effects.address(tensor)] if tensor.numel() else set()
            changed = instruments.digest_values(tensor) != instruments.digest_values(inputs.tensors[index])
            if writers or changed:
                self.changed.append(index)
                # An activation may be spelt out, as in `return x.mul_(x.sigmoid())`.
                is_function_of_itself = len(aliases) == 1 and returned == {effects.address(tensor)}
                if not is_function_of_itself and self.must_write(writers, activations):
                    self.written.append(index)
        return outputs.with_written({index: aliases[index] for index in self.written})

    def must_write(self, writers: set[str], activations: list[str]) -> bool:
        """Of an input that changed. With no operator among its `writers`, a kernel of the task's own wrote to it."""
        return not writers or not writers.issubset(activations)

    def is_exact(self, tensor: torch.Tensor) -> bool:
        """Whether an input must not be moved by a rounding error."""
        return False

    def matrices(self, inputs: Inputs) -> dict[str, torch.Tensor]:
        """The parameters and inputs that a kernel may read with the wrong strides, by their names in a message."""
        named: dict[str, torch.Tensor] = {f"`{name}`": tensor for name, tensor in self.model.named_parameters()}
        named |= {f"input {index}": tensor for index, tensor in enumerate(inputs.tensors)}
        return {
            name: t for name, t in named.items() if variations.can_vary(t) and t.dim() > 1 and min(t.shape[-2:]) > 1
        }

    def cached(self, trial: Trial) -> tuple[Inputs, Outputs] | None:
        return self.cases.get((trial.seed, trial.few_changed))

    def case(self, trial: Trial, mode: Any = None) -> tuple[Inputs, Outputs]:
        if cached := self.cached(trial):
            return cached
        inputs = self.inputs(trial)
        case = inputs, self.run(inputs, mode=mode)
        size = bytes_needed(inputs.tensors + case[1].tensors)
        if trial.cache and self.has_room(size):
            self.cases[trial.seed, trial.few_changed] = case
            self.cached_bytes += size
        return case

    def distances(
        self, got: Outputs, want: Outputs, trial: Trial, scales: list[float], limit: float
    ) -> list[measure.Distance] | None:
        """Nothing if their shapes differ."""
        if [tensor.shape for tensor in got.tensors] != [tensor.shape for tensor in want.tensors]:
            return None
        found = []
        for triple in zip(got.tensors, want.tensors, scales, strict=True):
            found.append(measure.distance(*triple, limit))
            if trial.by_member and found[-1].ratio > 0:
                found[-1].member = members.worst(*triple, self.uneven)
        return found

    def precise_model(self, dtype: torch.dtype) -> torch.nn.Module:
        """A copy in a wider type, made anew each time if a call changes it."""
        if not weights.slots_of(self.model):
            return self.model
        if self.precise is None or self.snapshot.names():
            self.snapshot.restore()
            self.precise = deepcopy(self.model).float() if dtype == torch.float32 else deepcopy(self.model)
            weights.convert_model(self.precise, self.setup.device, dtype)
        return self.precise
