"""The worker that holds a task's reference. It alone sees expected outputs, and no candidate's code runs in it."""

import math
from typing import Any

import torch

import kettlecorn.cpu
from kettlecorn.private_torch import half_products
from kettlecorn.worker.judge import effects, emulation, instruments, measure, members, patterns, variations, weights
from kettlecorn.worker.judge.mailbox import Mailbox, bytes_needed, layout_of
from kettlecorn.worker.judge.memory import ZeroedMemory
from kettlecorn.worker.judge.reference_model import SNAPSHOT_BYTES, Reference, Trial
from kettlecorn.worker.judge.rounding import DIVISION_ERROR, Rounding, Widened, jitter, widened
from kettlecorn.worker.judge.setup import Setup, allow_tf32
from kettlecorn.worker.judge.tracer import TooManyOperations, Tracer
from kettlecorn.worker.judge.values import Inputs, Outputs
from kettlecorn.worker.serve import WithDescriptors

_MOST_MISREAD = 8  # matrices that are tried transposed, at one call of the reference each

_reference: Reference


def install(made: Reference) -> Reference:
    """The functions here serve it from now on."""
    global _reference
    _reference = made
    return made


def build(setup: dict[str, Any], trial: Trial, signed: bool, activations: list[str]) -> dict[str, Any]:
    """Builds and perturbs the model. Describes its tensors as they started, and what became of them."""
    given = Setup(**setup)
    if given.device == "cpu":
        kettlecorn.cpu.enable(threads=1)
        half_products.widen_where_slow()
        if "cuda" in given.source:  # otherwise it would only slow every operator down
            emulation.map_devices()
    allow_tf32(False)
    self = install(Reference(given))
    described = weights.describe(weights.slots_of(self.model))
    seeded = _depend_on_seed(described)
    weights.convert_model(self.model, given.device, given.dtype)
    slots = weights.slots_of(self.model)
    inputs = self.inputs(trial)

    small = {name: s for name, s in slots.items() if s.kind != "parameter" or s.tensor.nbytes <= SNAPSHOT_BYTES}
    self.snapshot = weights.Snapshot(small)
    with weights.forgetting(self.model):
        try:
            self.observe(inputs, activations)
        except RuntimeError:
            if given.device == "cpu":
                raise
            self.surroundings = lambda: torch.device("cuda")  # `forward` makes tensors without naming a device
            self.observe(inputs, activations)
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


def distances(
    got: Outputs, want: Outputs, trial: Trial, scales: list[float], limit: float
) -> list[dict[str, Any]] | None:
    if [tensor.shape for tensor in got.tensors] != [tensor.shape for tensor in want.tensors]:
        return None
    found = []
    for triple in zip(got.tensors, want.tensors, scales, strict=True):
        found.append(measure.distance(*triple, limit))
        if trial["by_member"] and found[-1]["ratio"] > 0:
            found[-1]["member"] = members.worst(*triple, _reference.uneven)
    return found


def outline(trial: Trial) -> dict[str, Any]:
    """What the reference gives for a trial, and how far that is from what it gave for the first."""
    self = _reference
    collisions = effects.Collisions()
    inputs, outputs = self.case(trial, collisions if trial["kind"] == "skewed" else None)
    summaries = [measure.summarise(tensor) for tensor in outputs.tensors]
    before = reversed(inputs.aliases(self.written).values())
    for summary, new, old in zip(reversed(summaries), reversed(outputs.tensors), before, strict=False):
        summary["change_rms"] = measure.distance(old, new, summary["rms"], math.inf)["error_rms"]
    first = self.first = self.first or outputs
    scales = [summary["rms"] for summary in summaries]
    facts = {
        "varies": any(map(variations.can_vary, inputs.tensors)),
        "draws_integers": self.draws_integers,
        "is_random": self.is_random,
        "collides": collisions.seen,
        "roundoff": self.roundoff,
        "input_bytes": bytes_needed(inputs.tensors),
        "output_bytes": bytes_needed(outputs.tensors),
    }
    contrast = distances(outputs, first, {**trial, "by_member": False}, scales, math.inf)
    return {"nodes": outputs.nodes, "summaries": summaries, "contrast": contrast, "facts": facts}


def _attributes(model: torch.nn.Module) -> list[Any]:
    return [value for module in model.modules() for value in vars(module).values()]


def repeat(trial: Trial, scales: list[float], limit: float) -> dict[str, Any]:
    """A second, reseeded call: how far it is from the first, and which inputs it changes."""
    inputs, outputs = _reference.case(trial)
    given, arguments = _reference.prepare(inputs)
    before = _attributes(_reference.model)
    again = _reference.call(given, arguments)
    if list(map(id, before)) != list(map(id, _attributes(_reference.model))):
        # What a call leaves on the model may be a harmless cache, or reach the next call and pass for rounding.
        _reference.run(_reference.inputs({**trial, "seed": trial["seed"] + 1}))
        again = _reference.run(inputs)
    pairs = enumerate(zip(inputs.tensors, given.tensors, strict=True))
    changed = [i for i, (old, new) in pairs if instruments.digest_values(old) != instruments.digest_values(new)]
    return {
        "distances": distances(again, outputs, trial, scales, limit),
        "changed_inputs": changed + _reference.touched,
    }


def rounding(trial: Trial, scales: list[float], limit: float, products: list[str], tf32: bool) -> Any:
    """How far the outputs move when the inputs and products do by rounding errors."""
    self = _reference
    inputs, outputs = self.case(trial)
    steps = 1 if self.roundoff else 4  # one step of a 16-bit float is nearly the whole tolerance
    inputs = inputs.with_tensors([t if self.is_exact(t) else jitter(t, steps=steps) for t in inputs.tensors])
    return distances(self.run(inputs, mode=Rounding(products, tf32, steps)), outputs, trial, scales, limit)


def error_against_float64(trial: Trial, scales: list[float], limit: float) -> Any:
    inputs, outputs = _reference.case(trial)
    model = _reference.precise_model(torch.float64)
    precise = _reference.run(inputs, model, copy=lambda t: t.double() if t.dtype == torch.float32 else t.clone())
    return distances(outputs, precise, trial, scales, limit)


def error_against_float32(trial: Trial, scales: list[float], limit: float, products: list[str]) -> Any:
    """How far a fused kernel's outputs would be from a 16-bit reference's."""
    self = _reference
    inputs, outputs = self.case(trial)

    def copy(tensor: torch.Tensor) -> torch.Tensor:
        # Constant inputs make ties at every step, which any two implementations break in their own ways.
        ties = trial["kind"] == "fill" and not self.is_exact(tensor)
        return jitter(widened(tensor)) if ties else widened(tensor)

    def error(roundoff: float, division_error: float) -> Any:
        mode = Widened(products, roundoff, division_error)
        precise = self.run(inputs, self.precise_model(torch.float32), mode, copy)
        precise.tensors = [got.to(want.dtype) for got, want in zip(precise.tensors, outputs.tensors, strict=True)]
        return distances(precise, outputs, trial, scales, limit)

    rounded = error(self.roundoff, -DIVISION_ERROR)
    # Where a kernel that rounds nothing chooses otherwise than the reference, a random error may happen not to.
    exact = error(0, DIVISION_ERROR) if self.chooses and rounded else None
    if not exact:
        return rounded
    return [max(pair, key=lambda one: (one["beyond"], one["error_rms"])) for pair in zip(rounded, exact, strict=True)]


def trace(trial: Trial) -> Any:
    """Nothing if it runs too many operators to record."""
    self = _reference
    inputs, outputs = self.case(trial)
    given, arguments = self.prepare(inputs)
    named = {name: slot.tensor for name, slot in weights.slots_of(self.model).items()}
    tracer = Tracer()
    tracer.start_recording([*given.tensors, *named.values()], [tensor.numel() for tensor in outputs.tensors])
    # Where a GPU is emulated, attention layers leave their fused path, and a candidate's work is weighed against this.
    torch.backends.mha.set_fastpath_enabled(self.setup.device == "cuda")
    try:
        return tracer.finish_recording(given.tensors, named, self.call(given, arguments, mode=tracer).tensors)
    except TooManyOperations:
        return None
    finally:
        torch.backends.mha.set_fastpath_enabled(True)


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


def _send_inputs(mailbox: int, inputs: Inputs, refill: bool) -> dict[str, Any]:
    strides = [torch.empty_like(tensor, device="meta").stride() for tensor in inputs.tensors]
    sent = {"frame": inputs.frame, "layout": _send(mailbox, inputs.tensors), "strides": strides}
    return {**sent, "written": _reference.written, "refill": refill}


def send_weights(mailbox: int, names: list[str]) -> Any:
    _reference.snapshot.restore()
    slots = weights.slots_of(_reference.model)
    return _send(mailbox, [slots[name].tensor for name in names])


def send_inputs(mailbox: int, trial: Trial) -> dict[str, Any]:
    kept = _reference.kept(trial)
    return _send_inputs(mailbox, kept[0] if kept else _reference.inputs(trial), trial["refill"])


def compare(mailbox: int, trial: Trial, layout: Any, scales: list[float], limit: float) -> dict[str, Any]:
    """The expected nodes and, if the outputs in the mailbox have the right layout, their distances."""
    want = _reference.case(trial)[1]
    expected = layout_of(want.tensors)
    if [tuple(entry) for entry in layout] != expected or bytes_needed(want.tensors) > _reference.mailboxes[
        mailbox
    ].size:
        return {"nodes": want.nodes, "distances": None}
    got = Outputs(want.nodes, list(_reference.mailboxes[mailbox].views(expected)))
    return {"nodes": want.nodes, "distances": distances(got, want, trial, scales, limit)}


def _returned(mailbox: int, want: Outputs, output: int) -> torch.Tensor:
    return list(_reference.mailboxes[mailbox].views(layout_of(want.tensors)))[output]


def find_patterns(mailbox: int, trial: Trial, output: int, scale: float, limit: float, index: int) -> dict[str, Any]:
    """Of one wrong output in the mailbox, whose worst element is at `index`. A rank that has none is given -1."""
    outputs = _reference.case(trial)[1]
    if output < 0:
        return {}
    got, want = torch.atleast_1d(_returned(mailbox, outputs, output), outputs.tensors[output])
    return {**patterns.places(got, want, scale, limit), "guesses": patterns.guesses(got, want, index)}


def try_transposes(mailbox: int, trial: Trial, output: int) -> list[dict[str, Any]]:
    """How well a wrong output is explained by each weight or input, if that is read with its strides exchanged."""
    self = _reference
    inputs, outputs = self.case(trial)
    got, want = _returned(mailbox, outputs, output), outputs.tensors[output]
    matrices: dict[str, torch.Tensor] = {f"`{name}`": tensor for name, tensor in self.model.named_parameters()}
    matrices |= {f"input {index}": tensor for index, tensor in enumerate(inputs.tensors)}
    names = [name for name, t in matrices.items() if variations.can_vary(t) and t.dim() > 1 and min(t.shape[-2:]) > 1]
    found = []
    for name in names[:_MOST_MISREAD]:
        tensor, right = matrices[name], matrices[name].data
        tensor.data = patterns.misread(right)
        try:
            guess = self.run(inputs).tensors[output]
        finally:
            tensor.data = right
        if guess.shape == want.shape:
            found.append({"kind": "misread", "name": name, "residual": patterns.residual(got, guess, want)})
    return found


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
    return {"milliseconds": milliseconds, "inputs": None if mailbox is None else _send_inputs(mailbox, inputs, False)}


def measure_gpu() -> dict[str, Any]:
    """Its memory's bandwidth, from a copy far larger than its cache."""
    source = torch.empty(4 * instruments.FLUSH_BYTES, dtype=torch.uint8, device="cuda")
    target = torch.empty_like(source)
    best = min(instruments.time_call(lambda: target.copy_(source), lambda _: None) for _ in range(5))
    return {"bytes_per_ms": 2 * source.nbytes / best, "cache_bytes": torch.cuda.get_device_properties(0).L2_cache_size}
