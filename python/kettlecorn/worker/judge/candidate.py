"""The worker that runs one candidate. It never holds an expected output, and nothing that it says is a verdict."""

import ast
import contextlib
import mmap
import multiprocessing
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import torch

import kettlecorn.cpu
from kettlecorn.private_torch import dispatch, legacy
from kettlecorn.private_triton import compiling
from kettlecorn.private_triton.tuning import next_configurations
from kettlecorn.worker import serve
from kettlecorn.worker.judge import emulation, extension, full_size, instruments, memory, stopwatch, stores, weights
from kettlecorn.worker.judge.errors import reporting
from kettlecorn.worker.judge.mailbox import Layout, Mailbox, bytes_needed
from kettlecorn.worker.judge.monitor import Monitor
from kettlecorn.worker.judge.pausing import PausingMonitor
from kettlecorn.worker.judge.setup import Setup, allow_tf32
from kettlecorn.worker.judge.values import Inputs, Outputs
from kettlecorn.worker.judge.watch import Watch
from kettlecorn.worker.tasks import LoadedTask, install_imports, load_module, load_task, seed_everything


@dataclass(init=False)
class _State:
    setup: Setup
    task: LoadedTask
    monitor: Monitor
    watch: Watch
    cls: type[torch.nn.Module]
    model: torch.nn.Module
    mailbox: Mailbox
    snapshot: weights.Snapshot
    source: str
    frame: str  # of the first inputs
    last_inputs: list[torch.Tensor]


_state = _State()
_variants: dict[int, Any] = {}
_timed_kernels: set[str] = set()


@contextlib.contextmanager
def _leaving_the_gpu() -> Iterator[None]:
    """Lets another candidate be timed while this one compiles."""
    serve.ask({"gpu": False})
    try:
        yield
    finally:
        serve.ask({"gpu": True})


def _eager(model: Any = None, **options: Any) -> Any:
    """`torch.compile` counts as PyTorch, so the operators that it would fuse run where they can be seen."""
    return _eager if model is None else model


def prepare(given: Setup, target_check: bool) -> None:
    _state.setup = given
    on_gpu = given.device == "cuda"
    if on_gpu:
        instruments.start_launch_log()
        compiling.around_compiling(_leaving_the_gpu)
        dispatch.when_cuda_starts(lambda: serve.ask({"gpu": True}))
        allow_tf32(True)
    else:
        emulation.enable(threads=1, target_check=target_check)
    legacy.restore(emulated=not on_gpu)
    extension.intercept()
    vars(torch)["compile"] = _eager
    # Libraries guard their kernel caches with these. The real ones need /dev/shm, which the sandbox leaves read-only.
    vars(multiprocessing).update(Lock=threading.Lock, RLock=threading.RLock)


def start_watching(monitor: Monitor) -> None:
    _state.monitor = monitor
    _state.monitor.observe_launches(True)
    _state.watch = Watch()


def start(setup: dict[str, Any], target_check: bool, descriptors: list[int]) -> None:
    """Readies the process. None of the candidate's code has run yet, so a failure here is ours."""
    given = Setup(**setup)
    prepare(given, target_check)
    _state.task = load_task(given.source, given.entry_point, given.overrides)
    kind = PausingMonitor if given.device == "cuda" else Monitor
    start_watching(kind(given.device, mmap.mmap(descriptors[0], 0)))


def _repeats_task(source: str) -> bool:
    try:
        return any(isinstance(node, ast.FunctionDef) and node.name == "get_inputs" for node in ast.parse(source).body)
    except SyntaxError:  # loading it names the line
        return False


def import_source(source: str, modules: dict[str, str]) -> ModuleType:
    install_imports(modules)
    seed_everything(0)
    _state.source = source
    # A file that repeats the task's sizes, as the task itself does, is shrunk with it.
    overrides = _state.setup.overrides if _state.setup.overrides and _repeats_task(source) else None
    with _state.monitor:
        return load_module(source, "candidate", overrides)


def adopt(model: torch.nn.Module) -> list[str]:
    """For a candidate that needs no building. Returns the functions that it has replaced."""
    _state.model = model
    return _state.watch.replaced()


@reporting
def load(source: str, modules: dict[str, str], class_names: list[str]) -> dict[str, Any]:
    module = import_source(source, modules)
    found = [getattr(module, name) for name in class_names if isinstance(getattr(module, name, None), type)]
    if found:
        _state.cls = found[0]
    return {"found": bool(found), "replaced": _state.watch.replaced()}


@reporting
def take_task(setup: dict[str, Any]) -> dict[str, Any]:
    """In place of `start` and `load`, for a candidate that has passed another task here."""
    _state.mailbox.close()
    del _state.model, _state.mailbox, _state.snapshot
    given = _state.setup = Setup(**setup)
    _state.monitor.reset()
    _timed_kernels.clear()
    _state.task = load_task(given.source, given.entry_point)
    return {}


@reporting
def build() -> dict[str, Any]:
    with _state.monitor:
        _state.model = _state.setup.build(_state.task, _state.cls)
    return {"weights": weights.describe(weights.slots_of(_state.model))}


@reporting
def bind(size: int, names: list[str], layout: Layout, stateful: list[str], descriptors: list[int]) -> dict[str, Any]:
    """Moves the model to the device, and fills the named tensors from the mailbox."""
    _state.mailbox = Mailbox(size, _state.setup.device, descriptors[0])
    weights.convert_model(_state.model, _state.setup.device, _state.setup.dtype)
    emulation.forget_hosts()
    slots = weights.slots_of(_state.model)
    for name, value in zip(names, _state.mailbox.views(layout), strict=True):
        tensor = slots[name].tensor
        if 0 in tensor.stride():
            tensor.data = tensor.data.contiguous()
        tensor.copy_(value.view(tensor.shape))
    _state.mailbox.wait()
    _state.snapshot = weights.Snapshot({name: slots[name] for name in stateful})
    _state.last_inputs = []
    return {}


def _can_refill(old: torch.Tensor | None, view: torch.Tensor, strides: list[int], has_floats: bool) -> bool:
    if old is None or (old.shape, old.stride(), old.dtype) != (view.shape, tuple(strides), view.dtype):
        return False
    # Libraries cache what they derive from offsets and lengths by the tensor's identity, and their callers know it.
    return view.is_floating_point() or not has_floats or torch.equal(old, view)


def _receive(inputs: dict[str, Any], guarded: bool) -> Inputs:
    views = list(_state.mailbox.views(inputs["layout"]))
    has_floats = any(view.is_floating_point() for view in views)
    previous = dict(enumerate(_state.last_inputs if inputs["refill"] else []))
    tensors = _state.last_inputs = []
    for index, (view, strides) in enumerate(zip(views, inputs["strides"], strict=True)):
        if _can_refill(previous.get(index), view, strides, has_floats):
            tensor = previous[index]
            tensor.grad = None
        elif guarded and view.is_cuda and view.numel() > 0:
            tensor = _state.monitor.guards.allocate(view.shape, strides, view.dtype, f"input {index}")
        else:
            tensor = torch.empty_strided(view.shape, strides, dtype=view.dtype, device=view.device)
        tensor.data.copy_(view)  # as a kernel writes: the tensor's version stays
        tensors.append(tensor)
    _state.snapshot.restore()
    seed_everything(_state.setup.seed)
    return Inputs(inputs["frame"], tensors)


def _hand_over(outputs: Outputs) -> None:
    if bytes_needed(outputs.tensors) <= _state.mailbox.size:  # otherwise their shapes are wrong
        _state.mailbox.put(outputs.tensors)


@reporting
def run(inputs: dict[str, Any], finite_poison: bool, output_sizes: list[int] | None) -> dict[str, Any]:
    """One watched call, which is traced if the sizes of the outputs are given."""
    monitor = _state.monitor
    given = _receive(inputs, guarded=True)
    arguments, written = given.arguments(), given.aliases(inputs["written"])
    before = [instruments.digest(tensor.untyped_storage()) for tensor in given.tensors]
    named = {name: slot.tensor for name, slot in weights.slots_of(_state.model).items()}
    monitor.poison = memory.FINITE_POISON if finite_poison else memory.NAN_POISON
    monitor.observe_launches(True)
    monitor.own_launched.clear()
    monitor.reads.begin_call()
    if output_sizes is None:
        _state.frame = given.frame
    else:
        monitor.numbers_vary |= given.frame != _state.frame
        monitor.start_recording([*given.tensors, *named.values()], output_sizes)
    # A GPU may choose any of an autotuner's configurations, and it runs the kernel for each that it tries.
    tuning = contextlib.nullcontext() if monitor.on_gpu else next_configurations(run_trials=output_sizes is None)
    with tuning, monitor:
        result = _state.model(*arguments)
    report: dict[str, Any] = {"threads": _state.watch.threads()}
    outputs = Outputs.of(result).with_written(written)
    if output_sizes is not None:
        report["trace"] = monitor.finish_recording(given.tensors, named, outputs.tensors)
    if monitor.on_gpu:
        instruments.wait_for_gpu()
    else:
        for tensor in outputs.tensors:
            kettlecorn.cpu.check_initialised(tensor)
    _hand_over(outputs)
    after = [instruments.digest(tensor.untyped_storage()) for tensor in given.tensors]
    report["changed_inputs"] = [index for index, digest in enumerate(before) if digest != after[index]]
    report.update(nodes=outputs.nodes, breaches=monitor.guards.take_breaches(), replaced=_state.watch.replaced())
    _state.mailbox.wait()
    return report


def _held_bytes() -> int:
    """A rank sees the other ranks' GPUs too."""
    return sum(map(torch.cuda.memory_reserved, range(torch.cuda.device_count())))


def release(allowed_bytes: float) -> dict[str, Any]:
    """Hands back cached GPU memory if it holds more than its share, and says how much it still holds."""
    if _held_bytes() > allowed_bytes:
        torch.cuda.empty_cache()
    return {"held_bytes": _held_bytes()}


@reporting
def time_call(inputs: dict[str, Any]) -> dict[str, Any]:
    """One timed call. Its outputs are copied out right behind it, so work that is left for later is missing there."""
    _held = instruments.shift_allocations()
    given = _receive(inputs, guarded=False)
    arguments, written = given.arguments(), given.aliases(inputs["written"])
    _state.monitor.observe_launches(False)
    instruments.take_launches()
    report: dict[str, Any] = {}

    def afterwards(result: Any) -> None:
        launched, threads = instruments.take_launches(), _state.watch.threads()
        outputs = Outputs.of(result).with_written(written)
        _hand_over(outputs)
        _timed_kernels.update(launched)
        unknown = [name for name in launched if name not in _state.monitor.launched]
        missing = sorted(_state.monitor.own_launched.difference(launched))
        report.update(nodes=outputs.nodes, threads=threads, unknown_kernels=unknown, missing_kernels=missing)

    report["milliseconds"] = instruments.time_call(lambda: _state.model(*arguments), afterwards)
    return report


def untraced_kernels() -> dict[str, Any]:
    return {"names": sorted(_timed_kernels - _state.monitor.launched)}


def _call_variant(number: int, inputs: dict[str, Any]) -> dict[str, float]:
    _state.monitor.observe_launches(False)
    vars(sys.modules["candidate"])["call"] = _variants[number]
    arguments = _receive(inputs, guarded=False).arguments()
    return stopwatch.time_kernels(lambda: _state.model(*arguments))


@reporting
def add_variant(number: int, source: str, inputs: dict[str, Any]) -> dict[str, Any]:
    """Compiles and runs another `call` for the model."""
    _variants[number] = load_module(source, f"variant_{number}").call
    _call_variant(number, inputs)
    return {}


@reporting
def time_variant(number: int, inputs: dict[str, Any]) -> dict[str, Any]:
    return {"milliseconds": _call_variant(number, inputs)}


@reporting
def find_stores(inputs: dict[str, Any], output: int, index: int | None) -> dict[str, Any]:
    def call() -> torch.Tensor:
        given = _receive(inputs, guarded=True)
        arguments, written = given.arguments(), given.aliases(inputs["written"])
        with _state.monitor:
            result = _state.model(*arguments)
        return Outputs.of(result).with_written(written).tensors[output]

    return {"stores": stores.record(call, index)}


@reporting
def dry_run() -> dict[str, Any]:
    _state.monitor.observe_launches(False)
    return full_size.dry_run(_state.setup, _state.source, _state.cls, _state.monitor.reads)
