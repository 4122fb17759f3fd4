"""One rank of a task's reference. What is not here is the single-rank reference's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

import kettlecorn.cpu
from kettlecorn.private_triton import compiling
from kettlecorn.worker.judge import emulation, reference, variations, weights
from kettlecorn.worker.judge.mailbox import bytes_needed
from kettlecorn.worker.judge.ranks import group, journal
from kettlecorn.worker.judge.ranks.meter import Meter, OverLimit
from kettlecorn.worker.judge.ranks.sizes import Sizes
from kettlecorn.worker.judge.ranks.task import RankTask, Solution, install_modules
from kettlecorn.worker.judge.ranks.tracer import RankTracer
from kettlecorn.worker.judge.ranks.traffic import Traffic
from kettlecorn.worker.judge.ranks.variations import FirstDraw, tilted
from kettlecorn.worker.judge.reference_model import Reference, Trial
from kettlecorn.worker.judge.setup import Setup, allow_tf32
from kettlecorn.worker.judge.values import Inputs

_TRIAL_NUMBERS = 2**30
_SHAPE = (1024, 1024)


@dataclass(init=False)
class _State:
    setup: Setup
    seat: group.Seat
    traffic: Traffic
    sizes: Sizes
    reference: "RankReference"


_state = _State()


class RankReference(Reference):
    def __init__(self, task: RankTask, first_number: int, shape: list[int], cast: bool) -> None:
        self._task = task
        super().__init__(_state.setup)
        self._first_number = first_number
        self._offered = {
            "shape": tuple(shape) or (_SHAPE if task.requires("shape") else None),
            "dtype": self.setup.dtype if cast or task.requires("dtype") else None,
        }
        self.first_draw = FirstDraw([], [])
        self.tilts = False

    def build(self) -> torch.nn.Module:
        return Solution(_state.traffic.settling(self._task.solution))

    def call_get_inputs(self, trial: Trial) -> Inputs:
        """The planned trials have consecutive numbers, for a task that goes through its cases by them."""
        number = (self._first_number + trial["index"] if trial["index"] >= 0 else trial["seed"]) % _TRIAL_NUMBERS
        drawn = self._task.inputs(trial["seed"], trial=number, device=_state.seat.device, **self._offered)
        if "dtype" in self._task.takes:
            return drawn.with_tensors([tensor.to(self.setup.device) for tensor in drawn.tensors])
        return drawn.with_tensors([weights.convert(t, self.setup.device, self.setup.dtype) for t in drawn.tensors])

    def vary(self, drawn: Inputs, trial: Trial) -> Sequence[torch.Tensor]:
        if trial["index"] == 0:
            return drawn.tensors
        varied = self.first_draw.vary(drawn.tensors, trial["kind"], trial["size"], trial["seed"])
        return tilted(varied, trial["seed"]) if self.tilts else varied

    def must_write(self, writers: set[str], activations: list[str]) -> bool:
        """An input that only collectives wrote to is their buffer, which a candidate may have no use for."""
        return not writers.issubset(activations)

    def is_exact(self, tensor: torch.Tensor) -> bool:
        """Masks and counts may decide how much is sent."""
        return variations.can_vary(tensor) and bool(tensor.any()) and torch.equal(tensor, tensor.round())

    def has_room(self, size: int) -> bool:
        """The executable decides: a rank that ran a trial again alone would wait for ever."""
        return True


def start(setup: dict[str, Any], seat: dict[str, Any], modules: dict[str, str], descriptors: list[int]) -> None:
    given = _state.setup = Setup(**setup)
    _state.seat = group.Seat(**seat)
    _state.sizes = Sizes()
    if _state.seat.on_gpu:
        compiling.around_compiling(journal.compiling)
    elif "cuda" in given.source:
        emulation.enable(threads=1)
    else:
        kettlecorn.cpu.enable(threads=1)
    allow_tf32(False)
    _state.traffic = group.prepare(_state.seat, descriptors)
    group.share_gpu(_state.seat, given.source)
    install_modules(modules)


def join() -> None:
    group.join(_state.seat)


def build(
    trial: Trial,
    cap: int,
    shape: list[int],
    cast: bool,
    limits: dict[str, float],
    products: list[str],
    activations: list[str],
) -> dict[str, Any]:
    """Loads the task with its sizes capped, and measures one draw and one call unless they pass the limits."""
    sizes = _state.sizes
    sizes.reset(cap)
    meter = Meter(limits, products)
    try:
        with meter:
            task = RankTask(_state.setup.source, _state.seat, shrunk=cap > 0)
            self = _state.reference = RankReference(task, trial["seed"], shape, cast)
            inputs = self.draw(trial)
        self.first_draw = FirstDraw.of(inputs.tensors)
        outputs = self.observe(inputs, activations, meter)
    except OverLimit:
        return {"fits": False, "largest_size": sizes.largest, "shrunk": sizes.shrunk}
    reference.install(self)
    return {
        "fits": True,
        "largest_size": sizes.largest,
        "shrunk": sizes.shrunk,
        "largest": meter.counts["largest"],
        "products": meter.products,
        "input_bytes": bytes_needed(inputs.tensors),
        "output_bytes": bytes_needed(outputs.tensors),
        "takes_shape": "shape" in task.takes,
        "alike": bool(inputs.tensors) and all(self.first_draw.alike),
    }


def tilt() -> None:
    """From now on the trials' columns are scaled unevenly."""
    _state.reference.tilts = True
    _state.reference.cases.clear()


def trace(trial: Trial) -> Any:
    self = _state.reference
    inputs, outputs = self.case(trial)
    given, arguments = self.prepare(inputs)
    tracer = _state.traffic.tracer
    tracer.start_recording(given.tensors, [tensor.numel() for tensor in outputs.tensors])
    try:
        return tracer.finish_recording(given.tensors, {}, self.call(given, arguments, mode=tracer).tensors)
    finally:
        _state.traffic.tracer = RankTracer()


def time_call(trial: Trial, mailbox: int, compiled: bool) -> dict[str, Any]:
    _state.traffic.watch(False)
    try:
        with journal.compiling():
            reference.prepare_baseline(trial, compiled)
        return reference.time_call(trial, mailbox)
    finally:
        _state.traffic.watch(True)
