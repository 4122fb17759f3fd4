"""One rank of a task's reference. What is not here is the single-rank reference's."""

from dataclasses import dataclass
from typing import Any

import torch

import kettlecorn.cpu
from kettlecorn.private_triton import compiling
from kettlecorn.worker.judge import emulation, measure, reference, weights
from kettlecorn.worker.judge.mailbox import bytes_needed, dtype_name
from kettlecorn.worker.judge.ranks import group, journal
from kettlecorn.worker.judge.ranks.meter import Meter, OverLimit
from kettlecorn.worker.judge.ranks.sizes import Sizes
from kettlecorn.worker.judge.ranks.task import RankTask, Solution, install_modules
from kettlecorn.worker.judge.ranks.tracer import RankTracer
from kettlecorn.worker.judge.ranks.traffic import Traffic
from kettlecorn.worker.judge.ranks.variations import FirstDraw, tilted
from kettlecorn.worker.judge.reference import Trial
from kettlecorn.worker.judge.setup import Setup, allow_tf32
from kettlecorn.worker.judge.values import Inputs, Outputs

_TRIAL_NUMBERS = 2**30
_SHAPE = (1024, 1024)
_WIDER = {2: torch.float32, 4: torch.float64}


@dataclass(init=False)
class _State:
    setup: Setup
    seat: group.Seat
    traffic: Traffic
    sizes: Sizes
    reference: "RankReference"


_state = _State()


class RankReference(reference.Reference):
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

    def draw(self, trial: Trial) -> Inputs:
        """The planned trials have consecutive numbers, for a task that goes through its cases by them."""
        number = (self._first_number + trial["index"] if trial["index"] >= 0 else trial["seed"]) % _TRIAL_NUMBERS
        drawn = self._task.inputs(trial["seed"], trial=number, device=_state.seat.device, **self._offered)
        if "dtype" in self._task.takes:
            return drawn.with_tensors([tensor.to(self.setup.device) for tensor in drawn.tensors])
        return drawn.with_tensors([weights.convert(t, self.setup.device, self.setup.dtype) for t in drawn.tensors])

    def inputs(self, trial: Trial) -> Inputs:
        drawn = self.draw(trial)
        if trial["index"] == 0:
            return drawn
        varied = self.first_draw.vary(drawn.tensors, trial["kind"], trial["size"], trial["seed"])
        return drawn.with_tensors(tilted(varied, trial["seed"]) if self.tilts else varied)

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
    elif "triton" in given.source:
        kettlecorn.cpu.enable(threads=1)
    allow_tf32(False)
    _state.traffic = group.prepare(_state.seat, descriptors)
    group.share_gpu(_state.seat, given.source)
    install_modules(modules)


def join() -> None:
    group.join(_state.seat)


def _narrowest(tensors: list[torch.Tensor]) -> int:
    return min((t.element_size() for t in tensors if t.is_floating_point() and t.element_size() > 1), default=8)


def build(
    trial: Trial, cap: int, shape: list[int], cast: bool, limits: dict[str, float], products: list[str]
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
        outputs = self.run(inputs, mode=meter)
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
        "dtypes": [dtype_name(tensor.dtype) for tensor in inputs.tensors],
        "takes_shape": "shape" in task.takes,
        "alike": bool(inputs.tensors) and all(self.first_draw.alike),
    }


def tilt() -> None:
    """From now on the trials' columns are scaled unevenly."""
    _state.reference.tilts = True
    _state.reference.cases.clear()


def _jittered(tensor: torch.Tensor, steps: float) -> torch.Tensor:
    """Masks and counts are exact, and may decide how much is sent."""
    is_rounded = tensor.is_floating_point() and tensor.element_size() > 1
    is_exact = not is_rounded or (bool(tensor.any()) and torch.equal(tensor, tensor.round()))
    return tensor if is_exact else measure.jitter(tensor, steps=steps)


def rounding(trial: Trial, scales: list[float], limit: float, products: list[str], tf32: bool) -> Any:
    """How far rounding alone moves the outputs. One step of a 16-bit float is nearly the whole tolerance."""
    self = _state.reference
    inputs, outputs = self.case(trial)
    steps = 1 if _narrowest(inputs.tensors) == 2 else 4
    inputs = inputs.with_tensors([_jittered(tensor, steps) for tensor in inputs.tensors])
    return reference.distances(self.run(inputs, mode=measure.Rounding(products, tf32, steps)), outputs, scales, limit)


def own_error(trial: Trial, scales: list[float], limit: float) -> Any:
    """How far the outputs are from those with the narrowest inputs twice as wide."""
    self = _state.reference
    inputs, outputs = self.case(trial)
    size = _narrowest(inputs.tensors)
    widened = [
        t.to(_WIDER.get(size, t.dtype)) if t.is_floating_point() and t.element_size() == size else t
        for t in inputs.tensors
    ]
    return reference.distances(outputs, self.run(inputs.with_tensors(widened)), scales, limit)


def trace(trial: Trial) -> Any:
    self = _state.reference
    inputs, outputs = self.case(trial)
    given, arguments = self.prepare(inputs)
    tracer = _state.traffic.tracer
    tracer.start_recording(given.tensors, [tensor.numel() for tensor in outputs.tensors])
    try:
        with tracer:
            result = self.model(*arguments)
        return tracer.finish_recording(given.tensors, {}, Outputs.expected(result).tensors)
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
