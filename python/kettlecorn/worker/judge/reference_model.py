"""A task's model with its weights: makes the inputs of each trial, and gives the outputs for them."""

import contextlib
import functools
import weakref
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import torch

from kettlecorn.worker import contents
from kettlecorn.worker.judge import effects, gradients, instruments, measure, members, variations, weights
from kettlecorn.worker.judge.memory import ZeroedMemory
from kettlecorn.worker.judge.setup import Setup
from kettlecorn.worker.judge.shared_buffer import Layout, SharedBuffer, bytes_needed, layout_of
from kettlecorn.worker.judge.values import Backward, Inputs, Outputs
from kettlecorn.worker.tasks import seed_everything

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

    @property
    def gradient_layout(self) -> str:
        """Each is met in a workload's few trials too, and by a task of integers."""
        if self.index == 1 or self.variation == "spikes":
            return "transposed"
        is_expanded = self.variation in ("scale", "skewed") or (self.variation == "shifted" and self.size < 0)
        return "expanded" if is_expanded else "dense"


_alive: weakref.WeakSet["Reference"] = weakref.WeakSet()  # one for each workload

# On the CPU, the inputs that were made last. Large ones take longer to draw than the reference takes to run.
_recent: dict[tuple["Reference", int, bool], Inputs] = {}


def forget_recent_inputs() -> None:
    _recent.clear()


class Reference:
    def __init__(self, setup: Setup) -> None:
        _alive.add(self)
        self.cached_bytes = 0
        self.setup = setup
        self.model = self.build()
        self.snapshot = weights.Snapshot({})
        self.uncalled = weights.Attributes(torch.nn.Module())  # the model's, once its weights are set
        self.context: Callable[[], Any] = contextlib.nullcontext
        self.buffers: dict[int, SharedBuffer] = {}
        self.cases: dict[tuple[int, bool], tuple[Inputs, Outputs]] = {}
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
        self.backward: Backward | None = None
        self.differentiated: Layout = []  # the outputs that get a gradient

    def build(self) -> torch.nn.Module:
        self.task = self.setup.load_task()
        with ZeroedMemory():
            return self.setup.build(self.task)

    def has_room(self, size: int) -> bool:
        return sum(each.cached_bytes for each in _alive) + size <= _CACHED_BYTES[self.setup.device]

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
        inputs = drawn.with_tensors(variations.change_few(varied, trial.seed) if trial.few_changed else varied)
        if self.backward is None:
            return inputs
        return gradients.with_output_gradients(
            inputs, self.backward, self.differentiated, trial.gradient_layout, trial.seed + 1, self.setup.device
        )

    def prepare(self, inputs: Inputs, copy: Copy = torch.clone) -> Inputs:
        """A copy of the inputs, since `forward` may change them, and the model as it was before any call."""
        self.snapshot.restore()
        seed_everything(self.setup.seed)
        return inputs.with_tensors([copy(tensor) for tensor in inputs.tensors])

    def find_gradients(self, inputs: Inputs) -> None:
        """From here on each call has a backward pass, if anything has a gradient."""
        given = self.prepare(inputs)
        with self.context():
            backward, outputs = gradients.rehearse(self.model, given, Outputs.expected)
        if backward.outputs:
            self.backward = backward
            self.differentiated = layout_of([outputs.tensors[index] for index in backward.outputs])

    def ready(self, given: Inputs, model: torch.nn.Module, function: Callable[..., Any]) -> Callable[[], Any]:
        """A call of `function`, which has the parameters of `model`. With a backward pass it gives `Outputs`."""
        if given.backward is None:
            return functools.partial(function, *given.arguments())
        parameters = [model.get_parameter(name) for name in given.backward.parameters]
        differentiation = gradients.Differentiation(given, given.backward, parameters)
        return functools.partial(differentiation.run, function, Outputs.expected)

    def call(self, given: Inputs, model: Any = None, mode: Any = None) -> Outputs:
        model = self.model if model is None else model
        written, call = given.aliases(self.written), self.ready(given, model, model)
        with self.context(), mode or contextlib.nullcontext():
            result = call()
        outputs: Outputs = result if given.backward else Outputs.expected(result)
        return outputs.with_written(written)

    def run(self, inputs: Inputs, model: Any = None, mode: Any = None, copy: Copy = torch.clone) -> Outputs:
        outputs = self.call(self.prepare(inputs, copy), model, mode)
        if sum(tensor.nbytes for tensor in outputs.tensors) < SNAPSHOT_BYTES:
            outputs.tensors = [tensor.clone() for tensor in outputs.tensors]  # it may be a buffer that is used again
        return outputs

    def observe(self, inputs: Inputs, activations: list[str], mode: Any = None) -> Outputs:
        """The first call, which shows what every call does besides returning."""
        given = self.prepare(inputs)
        aliases = given.aliases(range(len(given.tensors)))
        state = effects.random_state()
        with mode or contextlib.nullcontext():
            outputs = self.call(given, mode=(seen := effects.Effects()))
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

    def fails_on(self, inputs: Inputs) -> bool:
        with contextlib.suppress(Exception):
            self.run(inputs)
            return False
        return True

    def must_write(self, writers: set[str], activations: list[str]) -> bool:
        """Of an input that changed. With no operator among its `writers`, a kernel of the task's own wrote to it."""
        return not writers or not writers.issubset(activations)

    def is_exact(self, tensor: torch.Tensor) -> bool:
        """Whether an input must not be moved by a rounding error."""
        return False

    def matrices(self, inputs: Inputs) -> dict[str, torch.Tensor]:
        """The parameters and inputs that a kernel may read with the wrong strides, by their names in a message."""
        named: dict[str, torch.Tensor] = {
            f"`{name}`": tensor for name, tensor in contents.parameters(self.model).items()
        }
        named |= {f"input {index}": tensor for index, tensor in enumerate(inputs.tensors[: inputs.count_arguments()])}
        return {
            name: t for name, t in named.items() if variations.can_vary(t) and t.dim() > 1 and min(t.shape[-2:]) > 1
        }

    def cached(self, trial: Trial) -> tuple[Inputs, Outputs] | None:
        return self.cases.get((trial.seed, trial.few_changed))

    def recent_inputs(self, trial: Trial) -> Inputs:
        key = self, trial.seed, trial.few_changed
        if self.setup.device != "cpu":
            return self.inputs(trial)
        if key not in _recent:
            forget_recent_inputs()
            _recent[key] = self.inputs(trial)
        return _recent[key]

    def case(self, trial: Trial, mode: Any = None) -> tuple[Inputs, Outputs]:
        if cached := self.cached(trial):
            return cached
        inputs = self.recent_inputs(trial)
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
        near = instruments.on_host_if_small
        for triple in zip(map(near, got.tensors), map(near, want.tensors), scales, strict=True):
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
            # A call may have left tensors with a graph on the model, which cannot be copied as they are.
            left = {id(t): t.detach().clone() for t in weights.tensors_of(self.model).values() if not t.is_leaf}
            copied = deepcopy(self.model, left)
            self.precise = copied.float() if dtype == torch.float32 else copied
            weights.convert_model(self.precise, self.setup.device, dtype)
        return self.precise
