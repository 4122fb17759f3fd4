"""The worker that holds a task's reference. It alone sees expected outputs, and no candidate's code runs in it."""

import contextlib
import copy
from collections.abc import Callable
from typing import Any

import torch

import kettlecorn.cpu
from kettlecorn.worker.judge import emulation, instruments, measure, variations, weights
from kettlecorn.worker.judge.mailbox import Mailbox, bytes_needed, layout_of
from kettlecorn.worker.judge.memory import ZeroedMemory
from kettlecorn.worker.judge.setup import Setup, allow_tf32
from kettlecorn.worker.judge.tracer import TooManyOperations, Tracer
from kettlecorn.worker.judge.values import Inputs, Outputs
from kettlecorn.worker.serve import WithDescriptors
from kettlecorn.worker.tasks import load_task, seed_everything

_CACHED_BYTES = {"cpu": 256 << 20, "cuda": 2 << 30}
_SNAPSHOT_BYTES = 64 << 20  # larger parameters are taken not to change during a call

# {"kind", "size", "seed", "index", "keep"}: see variations.py
Trial = dict[str, Any]


class Reference:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.model = self.build()
        self.snapshot = weights.Snapshot({})
        self.surroundings: Callable[[], Any] = contextlib.nullcontext
        self.mailboxes: dict[int, Mailbox] = {}
        self.cases: dict[int, tuple[Inputs, Outputs]] = {}
        self.cached_bytes = 0
        self.first: Outputs | None = None  # the outputs that others are contrasted with
        self.precise: torch.nn.Module | None = None
        self.baseline: Any = None

    def build(self) -> torch.nn.Module:
        self.task = load_task(self.setup.source, self.setup.entry_point, self.setup.overrides)
        with ZeroedMemory():
            return self.setup.build(self.task)

    def has_room(self, size: int) -> bool:
        return self.cached_bytes + size <= _CACHED_BYTES[self.setup.device]

    def inputs(self, trial: Trial) -> Inputs:
        try:
            with torch.device(self.setup.device):
                inputs = Inputs.of(self.task.inputs(trial["seed"]))
        except Exception:  # written for the CPU
            inputs = Inputs.of(self.task.inputs(trial["seed"]))
        varied = variations.vary([t.to(self.setup.device) for t in inputs.tensors], trial["kind"], trial["size"])
        return inputs.with_tensors([weights.convert(t, self.setup.device, self.setup.dtype) for t in varied])

    def prepare(self, inputs: Inputs) -> tuple[Inputs, list[Any]]:
        """A copy of the inputs, since `forward` may change them, and the model as it was before any call."""
        self.snapshot.restore()
        seed_everything(self.setup.seed)
        given = inputs.with_tensors([tensor.clone() for tensor in inputs.tensors])
        return given, given.arguments()

    def run(self, inputs: Inputs, model: Any = None, mode: Any = None) -> Outputs:
        _, arguments = self.prepare(inputs)
        with self.surroundings(), mode or contextlib.nullcontext():
            result = (model or self.model)(*arguments)
        outputs = Outputs.expected(result)
        if sum(tensor.nbytes for tensor in outputs.tensors) < _SNAPSHOT_BYTES:
            outputs.tensors = [tensor.clone() for tensor in outputs.tensors]  # it may be a buffer that is used again
        return outputs

    def case(self, trial: Trial) -> tuple[Inputs, Outputs]:
        if trial["seed"] in self.cases:
            return self.cases[trial["seed"]]
        inputs = self.inputs(trial)
        case = inputs, self.run(inputs)
        size = bytes_needed(inputs.tensors + case[1].tensors)
        if trial.get("keep") and self.has_room(size):
            self.cases[trial["seed"]] = case
            self.cached_bytes += size
        return case

    def precise_model(self) -> torch.nn.Module:
        """A copy in float64, made anew each time if a call changes it."""
        if self.precise is None or self.snapshot.names():
            self.snapshot.restore()
            self.precise = copy.deepcopy(self.model)
            weights.convert_model(self.precise, self.setup.device, torch.float64)
        return self.precise


_reference: Reference


def install(made: Reference) -> Reference:
    """The functions here serve it from now on."""
    global _reference
    _reference = made
    return made


def build(setup: dict[str, Any], trial: Trial, signed: bool) -> dict[str, Any]:
    """Builds and perturbs the model. Describes its tensors as they started, and what became of them."""
    given = Setup(**setup)
    if given.device == "cpu" and "cuda" in given.source:
        emulation.map_devices()
    if given.device == "cpu" and "triton" in given.source:
        kettlecorn.cpu.enable(threads=1)
    allow_tf32(False)
    self = install(Reference(given))
    described = weights.describe(weights.slots_of(self.model))
    seeded = _depend_on_seed(described)
    weights.convert_model(self.model, given.device, given.dtype)
    slots = weights.slots_of(self.model)
    inputs = self.inputs(trial)

    small = {name: s for name, s in slots.items() if s.kind != "parameter" or s.tensor.nbytes <= _SNAPSHOT_BYTES}
    self.snapshot = weights.Snapshot(small)
    with weights.forgetting(self.model):
        try:
            self.run(inputs)
        except RuntimeError:
            if given.device == "cpu":
                raise
            self.surroundings = lambda: torch.device("cuda")  # `forward` makes tensors without naming a device
            self.run(inputs)
    stateful = self.snapshot.changed()
    self.snapshot.restore()

    self.snapshot = weights.Snapshot({})  # the call that sets the statistics must not undo the perturbing
    before = weights.Snapshot({e["name"]: slots[e["name"]] for e in described if e["constant"]})
    weights.perturb(self.model, trial["seed"], signed, lambda: self.run(inputs))
    perturbed = before.changed()
    self.snapshot = weights.Snapshot({name: slots[name] for name in stateful})
    for entry in described:
        name = entry["name"]
        entry.update(seeded=name in seeded, stateful=name in stateful, perturbed=name in perturbed)
    return {"weights": described, "weight_bytes": bytes_needed([slot.tensor for slot in slots.values()])}


def _depend_on_seed(described: list[dict[str, Any]]) -> set[str]:
    """The tensors besides parameters that are drawn at random. The rest are tables, for the candidate to make."""
    doubtful = {e["name"]: e["digest"] for e in described if e["kind"] != "parameter" and not e["constant"]}
    if not doubtful:
        return set()
    with ZeroedMemory():
        other = _reference.task.build(_reference.setup.seed + 1)
    slots = {name: slot for name, slot in weights.slots_of(other).items() if name in doubtful}
    return {name for name, slot in slots.items() if instruments.digest_values(slot.tensor) != doubtful[name]}


def distances(got: Outputs, want: Outputs, scales: list[float], limit: float) -> list[dict[str, Any]] | None:
    if [tensor.shape for tensor in got.tensors] != [tensor.shape for tensor in want.tensors]:
        return None
    return [measure.distance(*triple, limit) for triple in zip(got.tensors, want.tensors, scales, strict=True)]


def outline(trial: Trial) -> dict[str, Any]:
    """What the reference gives for a trial, and how far that is from what it gave for the first."""
    self = _reference
    inputs, outputs = self.case(trial)
    summaries = [measure.summarise(tensor) for tensor in outputs.tensors]
    self.first = self.first or outputs
    contrast = distances(outputs, self.first, [summary["rms"] for summary in summaries], float("inf"))
    varies = any(tensor.is_floating_point() for tensor in inputs.tensors)
    sizes = {"input_bytes": bytes_needed(inputs.tensors), "output_bytes": bytes_needed(outputs.tensors)}
    return {"nodes": outputs.nodes, "summaries": summaries, "contrast": contrast, "varies": varies, **sizes}


def _attributes(model: torch.nn.Module) -> list[Any]:
    return [value for module in model.modules() for value in vars(module).values()]


def repeat(trial: Trial, scales: list[float], limit: float) -> dict[str, Any]:
    """A second, reseeded call: how far it is from the first, and which inputs it changes."""
    inputs, outputs = _reference.case(trial)
    given, arguments = _reference.prepare(inputs)
    before = _attributes(_reference.model)
    with _reference.surroundings():
        again = Outputs.expected(_reference.model(*arguments))
    if list(map(id, before)) != list(map(id, _attributes(_reference.model))):
        # What a call leaves on the model may be a harmless cache, or reach the next call and pass for rounding.
        _reference.run(_reference.inputs({**trial, "seed": trial["seed"] + 1}))
        again = _reference.run(inputs)
    pairs = enumerate(zip(inputs.tensors, given.tensors, strict=True))
    changed = [i for i, (old, new) in pairs if instruments.digest_values(old) != instruments.digest_values(new)]
    return {"distances": distances(again, outputs, scales, limit), "changed_inputs": changed}


def rounding(trial: Trial, scales: list[float], limit: float, products: list[str], tf32: bool) -> Any:
    """How far rounding alone moves the outputs."""
    inputs, outputs = _reference.case(trial)
    inputs = inputs.with_tensors([measure.jitter(tensor) for tensor in inputs.tensors])
    return distances(_reference.run(inputs, mode=measure.Rounding(products, tf32)), outputs, scales, limit)


def own_error(trial: Trial, scales: list[float], limit: float) -> Any:
    """How far the outputs are from those in float64."""
    inputs, outputs = _reference.case(trial)
    inputs = inputs.with_tensors([t.double() if t.is_floating_point() else t for t in inputs.tensors])
    return distances(outputs, _reference.run(inputs, _reference.precise_model()), scales, limit)


def trace(trial: Trial) -> Any:
    """Nothing if it runs too many operators to record."""
    self = _reference
    inputs, outputs = self.case(trial)
    given, arguments = self.prepare(inputs)
    named = {name: slot.tensor for name, slot in weights.slots_of(self.model).items()}
    tracer = Tracer()
    tracer.start_recording([*given.tensors, *named.values()], [tensor.numel() for tensor in outputs.tensors])
    with contextlib.suppress(TooManyOperations):
        with self.surroundings(), tracer:
            result = self.model(*arguments)
        return tracer.finish_recording(given.tensors, named, Outputs.expected(result).tensors)
    return None


def release() -> None:
    """Frees what is not needed until the next call."""
    _reference.first = _reference.precise = None
    if _reference.setup.device == "cuda":
        torch.cuda.empty_cache()


def open_mailbox(mailbox: int, size: int) -> WithDescriptors:
    opened = _reference.mailboxes[mailbox] = Mailbox(size, _reference.setup.device)
    return WithDescriptors(None, [opened.descriptor])


def close_mailbox(mailbox: int) -> None:
    _reference.mailboxes.pop(mailbox).close()
    release()


def _send(mailbox: int, tensors: list[torch.Tensor]) -> Any:
    layout = _reference.mailboxes[mailbox].put(tensors)
    _reference.mailboxes[mailbox].wait()
    return layout


def _send_inputs(mailbox: int, inputs: Inputs) -> dict[str, Any]:
    strides = [torch.empty_like(tensor, device="meta").stride() for tensor in inputs.tensors]
    return {"frame": inputs.frame, "layout": _send(mailbox, inputs.tensors), "strides": strides}


def send_weights(mailbox: int, names: list[str]) -> Any:
    _reference.snapshot.restore()
    slots = weights.slots_of(_reference.model)
    return _send(mailbox, [slots[name].tensor for name in names])


def send_inputs(mailbox: int, trial: Trial) -> dict[str, Any]:
    kept = _reference.cases.get(trial["seed"])
    return _send_inputs(mailbox, kept[0] if kept else _reference.inputs(trial))


def compare(mailbox: int, trial: Trial, layout: Any, scales: list[float], limit: float) -> dict[str, Any]:
    """The expected nodes and, if the outputs in the mailbox have the right layout, their distances."""
    want = _reference.case(trial)[1]
    expected = layout_of(want.tensors)
    if [tuple(entry) for entry in layout] != expected or bytes_needed(want.tensors) > _reference.mailboxes[
        mailbox
    ].size:
        return {"nodes": want.nodes, "distances": None}
    got = Outputs(want.nodes, list(_reference.mailboxes[mailbox].views(expected)))
    return {"nodes": want.nodes, "distances": distances(got, want, scales, limit)}


def prepare_baseline(trial: Trial, compiled: bool) -> None:
    if _reference.baseline is None:
        _reference.baseline = torch.compile(_reference.model) if compiled else _reference.model
        time_call(trial)


def time_call(trial: Trial, mailbox: int | None = None) -> dict[str, Any]:
    """Times the baseline on a trial's inputs, and leaves them in the mailbox if one is named."""
    self = _reference
    inputs = self.inputs(trial)
    _held = instruments.shift_allocations()
    _, arguments = self.prepare(inputs)
    allow_tf32(True)
    try:
        with self.surroundings():
            milliseconds = instruments.time_call(lambda: self.baseline(*arguments), lambda _: None)
    finally:
        allow_tf32(False)
    return {"milliseconds": milliseconds, "inputs": None if mailbox is None else _send_inputs(mailbox, inputs)}


def measure_gpu() -> dict[str, Any]:
    """Its memory's bandwidth, from a copy far larger than its cache."""
    source = torch.empty(4 * instruments.FLUSH_BYTES, dtype=torch.uint8, device="cuda")
    target = torch.empty_like(source)
    best = min(instruments.time_call(lambda: target.copy_(source), lambda _: None) for _ in range(5))
    return {"bytes_per_ms": 2 * source.nbytes / best, "cache_bytes": torch.cuda.get_device_properties(0).L2_cache_size}
