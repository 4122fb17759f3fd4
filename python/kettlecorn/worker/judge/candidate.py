"""The worker that runs a candidate. It never holds an expected output, and it reports facts, never a verdict."""

import contextlib
import functools
import inspect
import mmap
import multiprocessing
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

import kettlecorn.cpu
from kettlecorn.executor.shadows import LoggedStore
from kettlecorn.private_torch import dispatch, legacy
from kettlecorn.private_triton import compiling, launches
from kettlecorn.private_triton.tuning import next_configurations
from kettlecorn.worker import serve
from kettlecorn.worker.calls import worker_call
from kettlecorn.worker.definitions import DefinedModel
from kettlecorn.worker.judge import (
    counts,
    effects,
    emulation,
    extension,
    full_size,
    gradients,
    instruments,
    kernel_times,
    languages,
    memory,
    profiling,
    replay,
    runner,
    stores,
    weights,
)
from kettlecorn.worker.judge.candidate_file import CandidateFile, CandidateSource
from kettlecorn.worker.judge.errors import candidate_call
from kettlecorn.worker.judge.monitor import Monitor
from kettlecorn.worker.judge.setup import Question, Setup, SolutionSpec, allow_tf32
from kettlecorn.worker.judge.shared_buffer import Layout, SharedBuffer, bytes_needed
from kettlecorn.worker.judge.tampering import TamperCheck
from kettlecorn.worker.judge.tracer import Trace
from kettlecorn.worker.judge.values import Inputs, OutputNode, Outputs, SentInputs
from kettlecorn.worker.tasks import load_module, seed_everything


@dataclass(init=False)
class _State:
    setup: Setup
    monitor: Monitor
    tampering: TamperCheck
    source: CandidateSource
    file: CandidateFile
    entry_points: list[str]
    entry_name: str
    entry_point: Any
    model: torch.nn.Module
    buffer: SharedBuffer
    snapshot: weights.Snapshot
    bound: dict[str, weights.Slot]  # by the reference's names
    frame: str  # of the first inputs
    last_inputs: list[torch.Tensor]
    differentiated: list[int]  # among those


_state = _State()
_variants: dict[int, dict[str, Any]] = {}
_timed_kernels: set[str] = set()


@dataclass
class Loaded:
    found: bool  # its entry point
    replaced: list[str]


@dataclass
class CallReport:
    nodes: list[OutputNode] = field(default_factory=list)
    threads: int = 0
    replaced: list[str] = field(default_factory=list)
    changed_inputs: list[int] = field(default_factory=list)
    changed_output_gradient: bool = False
    stray_writes: list[memory.StrayWrite] = field(default_factory=list)
    trace: Trace | None = None
    milliseconds: float = 0
    unknown_kernels: list[str] = field(default_factory=list)
    missing_kernels: list[str] = field(default_factory=list)


@contextlib.contextmanager
def _releasing_gpu() -> Iterator[None]:
    """Lets another candidate be timed while this one compiles."""
    serve.ask(Question(gpu=False))
    try:
        yield
    finally:
        serve.ask(Question(gpu=True))


def _eager(model: Any = None, **options: Any) -> Any:
    """`torch.compile` counts as PyTorch, so the operators that it would fuse run where they can be seen."""
    return _eager if model is None else model


@worker_call
def start(setup: Setup, target_check: bool, descriptors: list[int]) -> None:
    """Readies the process. None of the candidate's code has run yet, so a failure here is ours."""
    _state.setup = setup
    on_gpu = setup.device == "cuda"
    if on_gpu:
        instruments.start_launch_log()
        compiling.around_compiling(_releasing_gpu)
        dispatch.when_cuda_starts(lambda: serve.ask(Question(gpu=True)))
        allow_tf32(True)
    else:
        emulation.enable(threads=1, target_check=target_check)
    legacy.restore(emulated=not on_gpu)
    extension.intercept()
    vars(torch)["compile"] = _eager
    # Libraries guard their kernel caches with these. The real ones need /dev/shm, which the sandbox leaves read-only.
    vars(multiprocessing).update(Lock=threading.Lock, RLock=threading.RLock)
    runner.current.load_task(setup)
    _state.monitor = runner.current.new_monitor(setup.device, mmap.mmap(descriptors[0], 0))
    _state.monitor.observe_launches(True)
    _state.tampering = TamperCheck()


@candidate_call
def prepare_languages(modules: list[str]) -> dict[str, str]:
    """Returns why each of the modules that cannot be imported cannot."""
    with _state.monitor:
        errors = languages.prepare(modules, _state.monitor)
    _state.tampering = TamperCheck()
    return errors


def _find_entry_point() -> None:
    with _state.monitor:
        module = _state.file.load(_state.setup, runner.current.replaced_globals())
        found = ((name, _state.file.find(module, name)) for name in _state.entry_points)
        _state.entry_name, _state.entry_point = next(
            ((name, value) for name, value in found if runner.current.is_entry_point(value)), ("", None)
        )


@candidate_call
def load(
    source: str,
    modules: dict[str, str],
    names_gpu: bool,
    defines_inputs: bool,
    entry_points: list[str],
    spec: SolutionSpec | None,
) -> Loaded:
    if names_gpu:
        runner.current.redirect_gpus()
    _state.source = CandidateSource(source, modules, defines_inputs, spec)
    _state.file = _state.source.open()
    _state.entry_points = entry_points
    _find_entry_point()
    return Loaded(_state.entry_point is not None, _state.tampering.replaced())


@candidate_call
def take_task(setup: Setup) -> None:
    """In place of `start` and `load`, for a candidate that has passed another task in this worker."""
    _state.buffer.close()
    del _state.model, _state.buffer, _state.snapshot, _state.bound, _state.last_inputs
    _state.setup = setup
    _state.monitor.reset()
    _timed_kernels.clear()
    runner.current.load_task(setup)
    _state.monitor.observe_launches(True)
    _find_entry_point()


@candidate_call
def build() -> list[weights.Weight]:
    with _state.monitor:
        _state.model = runner.current.build(_state.setup, _state.entry_point)
    return weights.describe(weights.slots_of(_state.model))


@candidate_call
def bind(
    size: int,
    sources: list[str],
    names: list[str],
    layout: Layout,
    stateful: list[str],
    gains: dict[str, float],
    descriptors: list[int],
) -> None:
    """Moves the model to the device, and fills the named tensors with the reference's `sources` from the buffer."""
    _state.buffer = SharedBuffer(size, _state.setup.device, descriptors[0])
    weights.convert_model(_state.model, _state.setup.device, _state.setup.dtype)
    emulation.forget_hosts()
    slots = weights.slots_of(_state.model)
    for name, value in zip(names, _state.buffer.views(layout), strict=True):
        tensor = slots[name].tensor
        if 0 in tensor.stride():
            tensor.data = tensor.data.contiguous()
        tensor.copy_(value.view(tensor.shape))
    for name, gain in gains.items():
        slots[name].tensor.data = slots[name].tensor.data * gain
    _state.buffer.wait()
    _state.snapshot = weights.Snapshot({name: slots[name] for name in stateful})
    _state.bound = {source: slots[name] for source, name in zip(sources, names, strict=True)}
    _state.last_inputs, _state.differentiated = [], []


def _can_refill(old: torch.Tensor | None, view: torch.Tensor, strides: list[int], has_floats: bool) -> bool:
    if old is None or (old.shape, old.stride(), old.dtype) != (view.shape, tuple(strides), view.dtype):
        return False
    # Libraries cache what they derive from offsets and lengths by the tensor's identity, and their callers know it.
    return view.is_floating_point() or not has_floats or torch.equal(old, view)


def _receive(inputs: SentInputs, guarded: bool) -> list[torch.Tensor]:
    views = list(_state.buffer.views(inputs.layout))
    has_floats = any(view.is_floating_point() for view in views)
    previous = dict(enumerate(_state.last_inputs if inputs.refill else []))
    tensors = _state.last_inputs = []
    for index, (view, strides) in enumerate(zip(views, inputs.strides, strict=True)):
        if _can_refill(previous.get(index), view, strides, has_floats):
            tensor = previous[index]
            tensor.grad = None
        elif guarded and view.is_cuda and view.numel() > 0:
            tensor = _state.monitor.guards.allocate(view.shape, strides, view.dtype, f"input {index}", is_input=True)
        else:
            tensor = torch.empty_strided(view.shape, strides, dtype=view.dtype, device=view.device)
        tensor.data.copy_(view)  # as a kernel writes: the tensor's version stays
        tensors.append(tensor)
    return tensors


class _Call:
    """One call of the model on the inputs in the shared buffer, with its state and seeds reset."""

    def __init__(self, inputs: SentInputs, guarded: bool) -> None:
        with dispatch.unhooked():
            self.tensors = _receive(inputs, guarded)
        if not guarded and isinstance(_state.model, DefinedModel):
            _state.model.prepare_outputs(_state.setup.device)
        _state.snapshot.restore()
        seed_everything(_state.setup.seed)
        self.given = Inputs(inputs.frame, self.tensors, inputs.backward)
        self._written = self.given.aliases(inputs.written)
        _state.differentiated = inputs.backward.inputs if inputs.backward else []
        if inputs.backward is None:
            self.run: Callable[[], Any] = functools.partial(_state.model, *self.given.arguments())
            return
        parameters = [
            _state.bound[name].tensor if name in _state.bound else None for name in inputs.backward.parameters
        ]
        differentiation = gradients.Differentiation(self.given, inputs.backward, parameters)
        self.run = functools.partial(differentiation.run, _state.model, Outputs.of)

    def outputs(self, result: Any) -> Outputs:
        outputs: Outputs = result if self.given.backward else Outputs.of(result)
        return outputs.with_written(self._written)

    def changed(self, before: list[int], outputs: Outputs) -> list[int]:
        """A tensor's memory may be used again for a gradient, as libraries do to save memory."""
        reused = {effects.address(gradient) for gradient in outputs.gradients()}
        differs = [index for index, digest in enumerate(self.digests()) if digest != before[index]]
        own = dict(zip(self.given.backward.inputs, outputs.gradients(), strict=False)) if self.given.backward else {}
        return [
            index
            for index in differs
            if effects.address(self.tensors[index]) not in reused
            and not (index in own and gradients.is_scaled_by_rows(own[index], self.tensors[index]))
        ]

    def digests(self) -> list[int]:
        with dispatch.unhooked():
            return [instruments.digest(tensor.untyped_storage()) for tensor in self.tensors]


def _send(outputs: Outputs) -> None:
    with dispatch.unhooked():
        if bytes_needed(outputs.tensors) <= _state.buffer.size:  # otherwise their shapes are wrong
            _state.buffer.put(outputs.tensors)


@candidate_call
def run(inputs: SentInputs, output_sizes: list[int] | None) -> CallReport:
    """One monitored call, which is traced if the sizes of the outputs are given."""
    monitor, call = _state.monitor, _Call(inputs, guarded=True)
    before = call.digests()
    with dispatch.unhooked():
        named = weights.tensors_of(_state.model)
    monitor.poison = memory.NAN_POISON if output_sizes is None else memory.FINITE_POISON
    monitor.observe_launches(True)
    monitor.own_launched.clear()
    monitor.reads.begin_call()
    if output_sizes is None:
        _state.frame = inputs.frame
    else:
        monitor.numbers_vary |= inputs.frame != _state.frame
        with dispatch.unhooked():
            monitor.start_recording([*call.tensors, *named.values()], output_sizes)
    # A GPU may choose any of an autotuner's configurations, and it runs the kernel for each that it tries.
    tuning = contextlib.nullcontext() if monitor.on_gpu else next_configurations(run_trials=output_sizes is None)
    with tuning, monitor:
        result = call.run()
    report = CallReport(threads=_state.tampering.threads())
    outputs = call.outputs(result)
    if output_sizes is not None:
        with dispatch.unhooked():
            report.trace = monitor.finish_recording(call.given, named, outputs)
    if monitor.on_gpu:
        instruments.wait_for_gpu()
    else:
        with dispatch.unhooked():
            for tensor in outputs.tensors:
                kettlecorn.cpu.check_initialised(tensor)
        if isinstance(_state.model, DefinedModel) and _state.setup.overrides:
            _state.model.note_filled(outputs.tensors)
    _send(outputs)
    report.nodes = outputs.nodes
    changed = call.changed(before, outputs)
    report.changed_inputs = [index for index in changed if index < call.given.count_arguments()]
    report.changed_output_gradient = changed != report.changed_inputs
    report.stray_writes = monitor.guards.take_stray_writes()
    report.replaced = _state.tampering.replaced()
    _state.buffer.wait()
    return report


def _held_bytes() -> int:
    """A rank sees the other ranks' GPUs too."""
    return sum(map(torch.cuda.memory_reserved, range(torch.cuda.device_count())))


@candidate_call
def release(allowed_bytes: float) -> int:
    """Frees cached GPU memory if it holds more than is allowed. Returns the bytes that it still holds."""
    if _held_bytes() > allowed_bytes:
        torch.cuda.empty_cache()
    return _held_bytes()


@candidate_call
def prepare_timer() -> None:
    instruments.prepare_timer()


@candidate_call
def time_call(inputs: SentInputs) -> CallReport:
    """One timed call. Its outputs are copied out right behind it, so work that is left for later is missing there."""
    report = CallReport()

    def afterwards(result: Any) -> None:
        launched, report.threads = instruments.take_launches(), _state.tampering.threads()
        outputs = call.outputs(result)
        _send(outputs)
        _timed_kernels.update(launched)
        report.nodes = outputs.nodes
        report.unknown_kernels = [name for name in launched if name not in _state.monitor.launched]
        report.missing_kernels = sorted(_state.monitor.own_launched.difference(launched))

    with runner.current.timing():
        _held = instruments.shift_allocations()
        call = _Call(inputs, guarded=False)
        _state.monitor.observe_launches(False)
        instruments.take_launches()
        report.milliseconds = instruments.time_call(call.run, afterwards)
    return report


@candidate_call
def untraced_kernels() -> list[str]:
    return sorted(_timed_kernels - _state.monitor.launched)


def _call_variant(number: int, inputs: SentInputs) -> dict[str, float]:
    _state.monitor.observe_launches(False)
    vars(sys.modules["candidate"]).update(_variants[number])
    return kernel_times.time_kernels(_Call(inputs, guarded=False).run)


@candidate_call
def add_variant(number: int, source: str, inputs: SentInputs) -> None:
    """Compiles and runs the model with the functions of `source` in the place of its own."""
    variant = vars(load_module(source, f"variant_{number}"))
    variant.update({name: value for name, value in vars(sys.modules["candidate"]).items() if inspect.isclass(value)})
    _variants[number] = {name: value for name, value in variant.items() if inspect.isfunction(value)}
    _call_variant(number, inputs)


@candidate_call
def time_variant(number: int, inputs: SentInputs) -> dict[str, float]:
    return _call_variant(number, inputs)


@candidate_call
def find_stores(inputs: SentInputs, output: int | None, index: int | None) -> list[LoggedStore]:
    """The stores to one output. A rank that is given none only takes part in the call."""
    with stores.recording():
        call = _Call(inputs, guarded=True)
        with _state.monitor:
            result = call.run()
    return [] if output is None else stores.stores_to(call.outputs(result).tensors[output], index)


@candidate_call
def dry_run() -> full_size.DryRun:
    _state.monitor.observe_launches(False)
    return full_size.dry_run(_state.setup, _state.file, _state.entry_name, _state.monitor.reads, _state.differentiated)


@candidate_call
def profile(inputs: SentInputs) -> counts.CountedCall:
    monitor = _state.monitor
    monitor.observe_launches(False)
    if _state.setup.overrides and not monitor.on_gpu:
        return counts.count_on_meta(_state.setup, _state.file, _state.entry_name, compiles=True, reads=monitor.reads)
    call, counter = _Call(inputs, guarded=False), counts.Counter(compiles=True)
    with launches.observe(counter.launching), counter:
        result = call.run()
    counted = counter.finish([*call.tensors, *weights.tensors_of(_state.model).values(), *call.outputs(result).tensors])
    if monitor.on_gpu:
        profiling.add_times(counted, lambda: _Call(inputs, guarded=False).run, monitor.own_launched)
    return counted


@candidate_call
def save_call(inputs: SentInputs, descriptors: list[int]) -> None:
    libraries = {arguments: path.read_bytes() for arguments, path in extension.libraries.items()}
    given = _Call(inputs, guarded=False).given
    replay.Call(_state.setup, _state.source, _state.entry_name, given, libraries).save(descriptors[0])
