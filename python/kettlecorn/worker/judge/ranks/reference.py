"""Loads one rank of a task's reference. The functions of `judge.reference` then serve it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch

import kettlecorn.cpu
from kettlecorn.worker.calls import worker_call
from kettlecorn.worker.judge import emulation, reference, variations, weights
from kettlecorn.worker.judge.cost import OperatorCall
from kettlecorn.worker.judge.ranks import runner, sizes
from kettlecorn.worker.judge.ranks.meter import Counts, Meter, OverLimit
from kettlecorn.worker.judge.ranks.task import RankTask
from kettlecorn.worker.judge.ranks.variations import FirstDraw, with_scaled_columns
from kettlecorn.worker.judge.reference_model import Reference, Trial
from kettlecorn.worker.judge.setup import Setup, allow_tf32
from kettlecorn.worker.judge.shared_buffer import bytes_needed
from kettlecorn.worker.judge.values import Inputs

_TRIAL_NUMBERS = 2**30
_SHAPE = (1024, 1024)


class RankReference(Reference):
    def __init__(self, setup: Setup, task: RankTask, first_number: int, shape: list[int], cast: bool) -> None:
        self._task = task
        super().__init__(setup)
        self._first_number = first_number
        self._offered = {
            "shape": tuple(shape) or (_SHAPE if task.requires("shape") else None),
            "dtype": setup.dtype if cast or task.requires("dtype") else None,
        }
        self.first_draw = FirstDraw([], [])
        self.scales_columns = False

    def build(self) -> torch.nn.Module:
        return runner.current().build(self.setup, self._task.solution)

    def call_get_inputs(self, trial: Trial) -> Inputs:
        """The planned trials have consecutive numbers, for a task that goes through its cases by them."""
        number = (self._first_number + trial.index if trial.index >= 0 else trial.seed) % _TRIAL_NUMBERS
        drawn = self._task.inputs(trial.seed, trial=number, device=runner.current().rank.device, **self._offered)
        if "dtype" in self._task.takes:
            return drawn.with_tensors([tensor.to(self.setup.device) for tensor in drawn.tensors])
        return drawn.with_tensors([weights.convert(t, self.setup.device, self.setup.dtype) for t in drawn.tensors])

    def vary(self, drawn: Inputs, trial: Trial) -> Sequence[torch.Tensor]:
        if trial.index == 0:
            return drawn.tensors
        varied = self.first_draw.vary(drawn.tensors, trial.variation, trial.size, trial.seed)
        return with_scaled_columns(varied, trial.seed) if self.scales_columns else varied

    def must_write(self, writers: set[str], activations: list[str]) -> bool:
        """An input that only collectives wrote to is their buffer, which a candidate may have no use for."""
        return not writers.issubset(activations)

    def is_exact(self, tensor: torch.Tensor) -> bool:
        """Masks and counts may decide how much is sent."""
        return variations.can_vary(tensor) and bool(tensor.any()) and torch.equal(tensor, tensor.round())

    def has_room(self, size: int) -> bool:
        """The executable decides for all ranks: one that ran a trial again alone would wait for ever."""
        return True

    def matrices(self, inputs: Inputs) -> dict[str, torch.Tensor]:
        """None, since ranks with different inputs would make different numbers of calls."""
        return {}


@dataclass
class Measurement:
    largest_size: int  # of those that the cap applies to
    shrunk: bool
    fits: bool = False  # the rest is known only if it does
    largest_tensor: float = 0
    products: list[OperatorCall] = field(default_factory=list)
    tensor_bytes: int = 0  # of the inputs and outputs
    takes_shape: bool = False
    same_inputs: bool = False  # on every rank


@worker_call
def start(setup: Setup) -> None:
    if setup.device == "cpu":
        (emulation.enable if setup.names_cuda else kettlecorn.cpu.enable)(threads=1)
    allow_tf32(False)
    runner.current().prepare(setup)
    if setup.names_gpu:
        runner.current().redirect_gpus()


@worker_call
def build(
    setup: Setup,
    trial: Trial,
    cap: int,
    shape: list[int],
    cast: bool,
    scale_columns: bool,
    limits: Counts,
    products: list[str],
    activations: list[str],
) -> Measurement:
    """Loads the task with its sizes capped, and measures one draw and one call unless they exceed the limits."""
    capped = sizes.Cap(cap)
    meter = Meter(limits, products)
    try:
        with meter:
            task = RankTask(setup.source, runner.current().rank, shrunk=cap > 0)
            self = RankReference(setup, task, trial.seed, shape, cast)
            inputs = self.draw(trial)
        self.first_draw, self.scales_columns = FirstDraw.of(inputs.tensors), scale_columns
        outputs = self.observe(inputs, activations, meter)
    except OverLimit:
        return Measurement(capped.largest, capped.shrunk)
    reference.install(self)
    return Measurement(
        capped.largest,
        capped.shrunk,
        fits=True,
        largest_tensor=meter.counts.largest,
        products=meter.products,
        tensor_bytes=bytes_needed(inputs.tensors + outputs.tensors),
        takes_shape="shape" in task.takes,
        same_inputs=bool(inputs.tensors) and all(self.first_draw.alike),
    )
