"""The worker that holds a task's reference. Only it sees expected outputs, and no candidate's code runs in it."""

import math
import sys
from dataclasses import dataclass, replace
from typing import Literal

import torch

import kettlecorn.cpu
from kettlecorn.private_torch import half_products
from kettlecorn.worker.calls import WithDescriptors, worker_call
from kettlecorn.worker.judge import (
    effects,
    emulation,
    instruments,
    measure,
    noise,
    patterns,
    runner,
    variations,
    weights,
)
from kettlecorn.worker.judge.limits import GpuLimits, gpu_limits
from kettlecorn.worker.judge.memory import ZeroedMemory
from kettlecorn.worker.judge.reference_model import SNAPSHOT_BYTES, Reference, Trial, forget_recent_inputs
from kettlecorn.worker.judge.setup import Setup, allow_tf32
from kettlecorn.worker.judge.shared_buffer import Layout, SharedBuffer, bytes_needed, layout_of
from kettlecorn.worker.judge.tracer import TooManyOperations, Trace
from kettlecorn.worker.judge.values import Inputs, OutputNode, Outputs, SentInputs

_MOST_MISREAD = 8  # matrices that are tried transposed, at one call of the reference each

_reference: Reference
_by_workload: dict[int | None, Reference] = {}


def install(made: Reference) -> Reference:
    """The functions here serve it from now on."""
    global _reference
    if any(other.setup.source != made.setup.source for other in _by_workload.values()):
        _by_workload.clear()  # The worker has been handed on to the task at other sizes.
    _reference = _by_workload[made.setup.workload] = made
    return made


@worker_call
def select(workload: int | None) -> None:
    """One worker holds all of a task's workloads, which saves a CUDA context for each."""
    if workload in _by_workload:
        sys.modules["task"] = install(_by_workload[workload]).task.module


@dataclass
class Built:
    described: list[weights.Weight]
    weight_bytes: int
    has_gradients: bool


@worker_call
def build(setup: Setup, trial: Trial, allow_negative: bool, amplifies: bool, activations: list[str]) -> Built:
    """Builds and perturbs the model. Describes its tensors as they started, and what became of them."""
    if setup.device == "cpu":
        kettlecorn.cpu.enable(threads=1)
        half_products.widen_where_slow()
        if setup.names_cuda:  # otherwise it would only slow every operator down
            emulation.map_devices()
    allow_tf32(False)
    self = install(Reference(setup))
    described = weights.describe(weights.slots_of(self.model))
    seeded = _depend_on_seed(described)
    weights.convert_model(self.model, setup.device, setup.dtype)
    slots = weights.slots_of(self.model)
    inputs = self.inputs(trial)

    parameters = {name: slot for name, slot in slots.items() if slot.kind == "parameter"}
    initial = weights.Snapshot({name: s for name, s in parameters.items() if s.tensor.nbytes <= SNAPSHOT_BYTES})
    self.snapshot = weights.Snapshot({name: slot for name, slot in slots.items() if name not in parameters})
    with weights.forgetting(self.model):
        try:
            self.observe(inputs, activations)
        except RuntimeError:
            if setup.device == "cpu":
                raise
            self.context = lambda: torch.device("cuda")  # `forward` makes tensors without naming a device
            initial.restore()
            self.observe(inputs, activations)
        changed = self.snapshot.changed()
        # A cached table must stay with the size that the model has noted for it.
        tables = [name for name in changed if slots[name].kind == "attribute"]
        if tables and self.fails_on(inputs):
            changed = [name for name in changed if name not in tables]
    if stateful := initial.changed():
        initial.restore()
    del initial
    stateful += changed
    self.snapshot.restore()

    self.snapshot = weights.Snapshot({})  # the call that sets the statistics must not undo the perturbing
    before = weights.Snapshot({weight.name: slots[weight.name] for weight in described if weight.constant})
    gains = weights.perturb(self.model, trial.seed, allow_negative, lambda: self.run(inputs), amplifies)
    perturbed = before.changed()
    self.snapshot = weights.Snapshot({name: slots[name] for name in stateful})
    for weight in described:
        weight.seeded, weight.stateful = weight.name in seeded, weight.name in stateful
        weight.perturbed, weight.gain = weight.name in perturbed, gains.get(weight.name, 1.0)
    if setup.backward:
        with weights.forgetting(self.model):
            self.find_gradients(inputs)
    self.uncalled = weights.Attributes(self.model)
    return Built(described, bytes_needed([slot.tensor for slot in slots.values()]), self.backward is not None)


def _depend_on_seed(described: list[weights.Weight]) -> set[str]:
    """The tensors besides parameters that are drawn at random. The rest are tables, for the candidate to make."""
    doubtful = {one.name: one.digest for one in described if one.kind != "parameter" and not one.constant}
    if not doubtful:
        return set()
    with ZeroedMemory():
        other = _reference.task.build(_reference.setup.seed + 1)
    tensors = weights.tensors_of(other).items()
    return {name for name, t in tensors if name in doubtful and instruments.digest_values(t) != doubtful[name]}


@dataclass
class OutputSummary:
    node: OutputNode
    rms: float
    not_finite: int
    change_rms: float = 0


@dataclass
class TrialSummary:
    """src/judge/trials.hpp describes the fields."""

    outputs: list[OutputSummary]
    contrast: list[measure.Distance] | None
    changed_inputs: list[int]
    can_vary: bool
    draws_integers: bool
    is_random: bool
    collides: bool
    roundoff: float
    input_bytes: int
    output_bytes: int


@worker_call
def summarise(trial: Trial) -> TrialSummary:
    """What the reference gives for a trial, and how far that is from what it gave for the first."""
    self = _reference
    collisions = effects.Collisions()
    inputs, outputs = self.case(trial, collisions if trial.variation == "skewed" else None)
    nodes = [node for node in outputs.nodes if node.shape is not None]
    summaries = [OutputSummary(node, *measure.summarise(t)) for node, t in zip(nodes, outputs.tensors, strict=True)]
    before = reversed(inputs.aliases(self.written).values())
    for summary, new, old in zip(reversed(summaries), reversed(outputs.tensors), before, strict=False):
        summary.change_rms = measure.distance(old, new, summary.rms, math.inf).error_rms
    self.first = self.first or outputs
    scales = [summary.rms for summary in summaries]
    return TrialSummary(
        outputs=summaries,
        contrast=self.distances(outputs, self.first, replace(trial, by_member=False), scales, math.inf),
        changed_inputs=self.changed,
        can_vary=any(map(variations.can_vary, inputs.tensors[: inputs.count_arguments()])),
        draws_integers=bool(self.draws_integers),
        is_random=self.is_random,
        collides=collisions.seen,
        roundoff=self.roundoff,
        input_bytes=bytes_needed(inputs.tensors),
        output_bytes=bytes_needed(outputs.tensors),
    )


def _furthest(runs: list[list[measure.Distance] | None]) -> list[measure.Distance] | None:
    """For each output. Nothing if a run gave other shapes."""
    alike = [run for run in runs if run is not None]
    if len(alike) < len(runs):
        return None
    return [max(each, key=lambda one: (one.beyond, one.error_rms)) for each in zip(*alike, strict=True)]


@worker_call
def rerun(
    way: Literal["same", "rounded", "rounded_tf32", "float64", "float32"],
    trial: Trial,
    scales: list[float],
    limit: float,
    products: list[str],
    draw: int,
) -> list[measure.Distance] | None:
    """How far a trial's outputs move when it is run again in that way. Nothing if their shapes change."""
    self = _reference
    inputs, outputs = self.case(trial)

    def distances(got: Outputs, want: Outputs = outputs) -> list[measure.Distance] | None:
        return self.distances(got, want, trial, scales, limit)

    if way == "same":
        return _furthest([distances(again) for again in noise.repeated(self, trial, inputs)])
    if way == "float64":
        return distances(outputs, noise.in_float64(self, inputs))
    if way != "float32":
        return distances(noise.rounded(self, inputs, products, way == "rounded_tf32", draw))
    rounded = distances(noise.fused(self, trial, inputs, outputs, products, exact=False, draw=draw))
    # An exact kernel may choose otherwise than the reference where a random rounding error happens not to.
    may_differ = self.chooses and rounded and draw == 0
    exact = distances(noise.fused(self, trial, inputs, outputs, products, exact=True, draw=0)) if may_differ else None
    return _furthest([rounded, exact]) if exact else rounded


@worker_call
def trace(trial: Trial) -> Trace:
    self = _reference
    inputs, outputs = self.case(trial)
    given = self.prepare(inputs)
    named = weights.tensors_of(self.model)
    tracer = runner.current.new_tracer()
    tracer.start_recording([*given.tensors, *named.values()], [tensor.numel() for tensor in outputs.tensors])
    # Where a GPU is emulated, attention layers leave their fused path, and a candidate's work is compared with this.
    torch.backends.mha.set_fastpath_enabled(self.setup.device == "cuda")
    try:
        return tracer.finish_recording(given, named, self.call(given, mode=tracer))
    except TooManyOperations:
        return Trace(complete=False)
    finally:
        torch.backends.mha.set_fastpath_enabled(True)


@worker_call
def release() -> None:
    """Frees what is not needed until the next call."""
    _reference.first = _reference.precise = None
    forget_recent_inputs()
    if _reference.setup.device == "cuda":
        instruments.free_cached_memory()


@worker_call
def open_buffer(buffer: int, size: int) -> WithDescriptors[None]:
    opened = _reference.buffers[buffer] = SharedBuffer(size, _reference.setup.device)
    return WithDescriptors(None, [opened.descriptor])


@worker_call
def close_buffer(buffer: int) -> None:
    _reference.buffers.pop(buffer).close()
    release()


def _send(buffer: int, tensors: list[torch.Tensor]) -> Layout:
    layout = _reference.buffers[buffer].put(tensors)
    _reference.buffers[buffer].wait()
    return layout


def _send_inputs(buffer: int, inputs: Inputs, refill: bool) -> SentInputs:
    strides = [list(torch.empty_like(tensor, device="meta").stride()) for tensor in inputs.tensors]
    return SentInputs(inputs.frame, _send(buffer, inputs.tensors), strides, _reference.written, refill, inputs.backward)


@worker_call
def send_weights(buffer: int, names: list[str]) -> Layout:
    _reference.snapshot.restore()
    tensors = weights.tensors_of(_reference.model)
    return _send(buffer, [tensors[name] for name in names])


@worker_call
def send_inputs(buffer: int, trial: Trial) -> SentInputs:
    cached = _reference.cached(trial)
    return _send_inputs(buffer, cached[0] if cached else _reference.recent_inputs(trial), trial.refill)


def _returned(buffer: int, want: Outputs) -> list[torch.Tensor]:
    return list(_reference.buffers[buffer].views(layout_of(want.tensors)))


@dataclass
class Comparison:
    expected: list[OutputNode]
    distances: list[measure.Distance] | None = None  # if the candidate's outputs have the right layout


@worker_call
def compare(buffer: int, trial: Trial, layout: Layout, scales: list[float], limit: float) -> Comparison:
    want = _reference.case(trial)[1]
    if layout != layout_of(want.tensors) or bytes_needed(want.tensors) > _reference.buffers[buffer].size:
        return Comparison(want.nodes)
    got = Outputs(want.nodes, _returned(buffer, want))
    return Comparison(want.nodes, _reference.distances(got, want, trial, scales, limit))


@worker_call
def count_mismatches(
    buffer: int, trial: Trial, output: int, absolute: float, relative: float, scale: float, gross_ratio: float
) -> measure.Mismatches:
    want = _reference.case(trial)[1]
    return measure.mismatches(
        _returned(buffer, want)[output], want.tensors[output], absolute, relative, scale, gross_ratio
    )


@worker_call
def find_pattern(
    buffer: int, trial: Trial, output: int | None, scale: float, limit: float, index: int
) -> patterns.ErrorPattern:
    """Of one wrong output, whose worst element is at `index`. A rank that is given none only takes part in the call."""
    outputs = _reference.case(trial)[1]
    if output is None:
        return patterns.ErrorPattern()
    got, want = torch.atleast_1d(_returned(buffer, outputs)[output], outputs.tensors[output])
    return patterns.find(got, want, scale, limit, index)


@worker_call
def try_transposes(buffer: int, trial: Trial, output: int) -> list[patterns.Guess]:
    """How well a wrong output is explained by each weight or input, if that is read with its strides exchanged."""
    inputs, outputs = _reference.case(trial)
    found = []
    for name, tensor in list(_reference.matrices(inputs).items())[:_MOST_MISREAD]:
        got, want = _returned(buffer, outputs)[output], outputs.tensors[output]
        right, tensor.data = tensor.data, patterns.misread(tensor.data)
        try:
            guess = _reference.run(inputs).tensors[output]
        finally:
            tensor.data = right
        if guess.shape == want.shape:
            found.append(patterns.Guess("misread", patterns.residual(got, guess, want), name=name))
    return found


def _time_baseline(inputs: Inputs) -> float:
    self = _reference
    _held = instruments.shift_allocations()
    call = self.ready(self.prepare(inputs), self.model, self.baseline)
    allow_tf32(True)
    try:
        with runner.current.timing(), self.context():
            return instruments.time_call(call, lambda _: None)
    finally:
        allow_tf32(False)


@worker_call
def prepare_baseline(trial: Trial, compiled: bool) -> None:
    if _reference.baseline is None:
        _reference.baseline = torch.compile(_reference.model) if compiled else _reference.model
        with runner.current.compiling():
            _time_baseline(_reference.inputs(trial))


@dataclass
class TimedBaseline:
    milliseconds: float
    inputs: SentInputs


@worker_call
def time_call(buffer: int, trial: Trial) -> TimedBaseline:
    """Times the baseline on a trial's inputs, and leaves them in the shared buffer."""
    inputs = _reference.inputs(trial)
    return TimedBaseline(_time_baseline(inputs), _send_inputs(buffer, inputs, False))


@dataclass
class GpuMemory:
    bytes_per_ms: float
    cache_bytes: int
    limits: GpuLimits


@worker_call
def measure_gpu() -> GpuMemory:
    """The bandwidth is that of a copy far larger than the cache."""
    source = torch.empty(4 * instruments.FLUSH_BYTES, dtype=torch.uint8, device="cuda")
    target = torch.empty_like(source)
    best = min(instruments.time_call(lambda: target.copy_(source), lambda _: None) for _ in range(5))
    return GpuMemory(2 * source.nbytes / best, torch.cuda.get_device_properties(0).L2_cache_size, gpu_limits())
