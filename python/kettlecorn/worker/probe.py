"""Runs the miner's trials on a mined class, and reports what happened. Only for sandboxed workers."""

import contextlib
import importlib
import os
import resource
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType, TracebackType
from typing import Any

import numpy
import torch

from kettlecorn.worker import contents
from kettlecorn.worker.calls import worker_call
from kettlecorn.worker.probe_line import Line, describe_line
from kettlecorn.worker.probe_meter import Layer, Meter, Work, tensors_in
from kettlecorn.worker.probe_record import Observation, Recorder
from kettlecorn.worker.serve import ErrorCauses, describe_error
from kettlecorn.worker.tasks import import_common_packages, load_module, load_task, seed_everything

MAX_MESSAGE_LENGTH = 1000
MAX_LAYERS = 64
MAX_GROWTH_BYTES = 3 << 30
# Where each of torch's layers keeps the size that it expects of its input.
SIZE_ATTRIBUTES = (
    "in_features", "in1_features", "in_channels", "num_features", "num_channels", "normalized_shape",
    "num_embeddings", "input_size", "embed_dim",
)  # fmt: skip


@dataclass
class Error:
    type: str
    message: str
    name: str
    lines: list[int]
    causes: ErrorCauses
    line: Line


@dataclass
class Model:
    layers: list[Layer]
    weights: int


@dataclass
class Report:
    error: Error | None = None
    work: Work | None = None
    model: Model | None = None
    slice_number: int | None = None
    observations: list[Observation] = field(default_factory=list)


class BadOutput(Exception):
    pass


class IdleForward(Exception):
    pass


class NoEvaluationMode(Exception):
    pass


@dataclass
class _Slice:
    source: str
    module: ModuleType
    settings: str = ""


@dataclass
class _State:
    slices: list[_Slice] = field(default_factory=list)
    module: ModuleType = field(default_factory=lambda: ModuleType("none"))
    model: torch.nn.Module = field(default_factory=torch.nn.Identity)


_state = _State()


def warm_up() -> None:
    torch.set_num_threads(1)
    # Fills uninitialised memory with NaN, so that a class which reads it fails every time and not by chance.
    torch.set_deterministic_debug_mode("warn")
    import_common_packages()
    importlib.import_module("torch.fx.experimental.symbolic_shapes")  # which some operators import on first use


def _limit_memory(growth: int) -> None:
    """Makes a wild allocation fail at once as an ordinary error, which costs one trial and not the worker."""
    with contextlib.suppress(OSError, ValueError):
        pages = int(Path("/proc/self/statm").read_text().split()[0])
        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + growth, hard))


def _traces(trace: TracebackType | None) -> Iterator[TracebackType]:
    while trace:
        yield trace
        trace = trace.tb_next


def _attempt(action: Callable[[], Report], meter: Meter | None = None) -> Report:
    # The meter counts a tensor only once it is made, and filling gigabytes takes seconds.
    _limit_memory(min(meter.most_bytes(), MAX_GROWTH_BYTES) if meter and not meter.is_building else MAX_GROWTH_BYTES)
    try:
        report = action()
    except BaseException as error:
        traces = list(_traces(error.__traceback__))
        frames = [(trace.tb_frame.f_code.co_filename, trace.tb_lineno) for trace in traces]
        if isinstance(error, IdleForward) and (code := getattr(_state.model.forward, "__code__", None)):
            frames = [(code.co_filename, line) for line in sorted({line for *_, line in code.co_lines() if line})]
        folder = str(Path.cwd())
        lines = [line for file, line in frames if os.path.dirname(file) == folder]
        own = [trace for trace in traces if os.path.dirname(trace.tb_frame.f_code.co_filename) == folder]
        name = str(getattr(error, "name", None) or "")
        facts = describe_error(error)
        message = facts.message[:MAX_MESSAGE_LENGTH]
        report = Report(Error(facts.type, message, name, lines, facts.causes, describe_line(error, own)))
    report.work = meter.report() if meter else None
    return report


def _evaluate(expression: str) -> Any:
    seed_everything(0)
    return eval(expression, vars(_state.module))


def _select(slice_number: int, settings: str) -> None:
    """`settings` are statements that give the slice's globals their values."""
    _state.model = torch.nn.Identity()
    chosen = _state.slices[slice_number]
    seed_everything(0)
    if not settings.startswith(chosen.settings):
        chosen.module = load_module(chosen.source, chosen.module.__name__)
    chosen.settings = settings
    _state.module = chosen.module
    exec(settings, vars(chosen.module))


def _make_model(expression: str) -> torch.nn.Module:
    model: torch.nn.Module = _evaluate(expression)
    try:
        model.eval()
    except Exception as error:
        raise NoEvaluationMode(f"eval() fails with {type(error).__name__}: {error}") from None
    return model


def _weights(model: torch.nn.Module, recurse: bool = True) -> list[torch.Tensor]:
    return [tensor for tensor in contents.weights(model, recurse) if not torch.nn.parameter.is_lazy(tensor)]


def _check_output(output: Any, model: torch.nn.Module) -> None:
    if isinstance(output, numpy.ndarray) and output.dtype.kind == "f":
        output = torch.from_numpy(output.copy())
    tensors = [tensor for tensor in tensors_in(output) if tensor.numel() > 0]
    if not tensors:
        raise BadOutput(f"forward returns no tensor with elements, but {type(output).__name__}")
    for tensor in tensors:
        if tensor.layout == torch.strided and not tensor.is_nested and not torch.isfinite(tensor).all():
            cause = ", from weights that are not initialised" if any(w.isnan().any() for w in _weights(model)) else ""
            raise BadOutput(f"forward returns values that are not finite{cause}")


def _layers(model: torch.nn.Module) -> Iterator[Layer]:
    for module in contents.modules(model):
        kind = next(base.__name__ for base in type(module).__mro__ if base.__module__.startswith("torch."))
        sizes = [getattr(module, name) for name in SIZE_ATTRIBUTES if name in vars(module)]
        if kind != "Module" and sizes and isinstance(sizes[0], int | tuple):
            yield Layer(kind, [sizes[0]] if isinstance(sizes[0], int) else list(sizes[0]))
        elif kind[-2:] in ("1d", "2d", "3d"):
            yield Layer(kind, [])
        else:
            for tensor in _weights(module, recurse=False):
                yield Layer("Parameter", list(tensor.shape))


@worker_call
def load(source: str) -> Report:
    """Runs a slice. A slice that loads gets the next number, by which `build` finds it."""

    def action() -> Report:
        seed_everything(0)
        _state.slices.append(_Slice(source, load_module(source, f"slice_{len(_state.slices)}")))
        return Report(slice_number=len(_state.slices) - 1)

    return _attempt(action)


@worker_call
def build(slice_number: int, settings: str, expression: str, limit: float) -> Report:
    meter = Meter(limit, is_building=True)

    def action() -> Report:
        _select(slice_number, settings)
        with meter:
            model = _state.model = _make_model(expression)
        layers = [layer for layer in _layers(model) if all(isinstance(size, int) for size in layer.shape)]
        return Report(model=Model(layers[:MAX_LAYERS], sum(tensor.numel() for tensor in _weights(model))))

    return _attempt(action, meter)


@worker_call
def call(expression: str, limit: float) -> Report:
    """Calls the model that was built last."""
    meter = Meter(limit)

    def action() -> Report:
        inputs = _evaluate(expression)
        meter.follow(inputs)
        before = [(tensor, tensor.clone()) for tensor in tensors_in(inputs)]
        with torch.no_grad(), contextlib.ExitStack() as hooks, meter:
            for layer in contents.modules(_state.model):
                if isinstance(layer, torch.nn.RNNBase | torch.nn.RNNCellBase):
                    hooks.enter_context(layer.register_forward_pre_hook(meter.note_recurrence))
            output = _state.model(*inputs)
        _check_output(output, _state.model)
        if any(tensor.numel() == 0 for tensor, _ in before):
            raise BadOutput("an input has no elements")
        returned = list(tensors_in(output))
        if returned and all(any(tensor is x and x.equal(copy) for x, copy in before) for tensor in returned):
            raise IdleForward("forward returns its inputs as they were")
        storages = {x.untyped_storage().data_ptr() for x, copy in before if x.layout == torch.strided and x.equal(copy)}
        if returned and all(x.layout == torch.strided and x.untyped_storage().data_ptr() in storages for x in returned):
            raise IdleForward("forward returns only views of its inputs")
        return Report()

    return _attempt(action, meter)


@worker_call
def trace(slice_number: int, settings: str, model: str, inputs: str, wanted: str, limit: float) -> Report:
    """Builds and calls a model, and describes how the instances of the class `wanted` inside it are made and called."""
    _limit_memory(MAX_GROWTH_BYTES)
    with contextlib.suppress(BaseException):
        _select(slice_number, settings)
    with Recorder(_state.module, getattr(_state.module, wanted)) as recorder, torch.no_grad():
        with contextlib.suppress(BaseException):  # a model that fails late has still made and called its parts
            with Meter(limit, is_building=True):
                built = _make_model(model)
            with Meter(limit):
                built(*_evaluate(inputs))
    return Report(observations=recorder.observations())


@worker_call
def check(source: str, entry_point: str) -> Report:
    """Runs a finished task as its readers will, under another seed than the trials'."""

    def action() -> Report:
        task = load_task(source, entry_point)
        with torch.no_grad():
            model = task.build(1)
            inputs = task.inputs(1)
            _check_output(model(*inputs), model)
            # Random indices and lengths may have fitted by chance.
            if not all(tensor.is_floating_point() for tensor in tensors_in(inputs)):
                _check_output(model(*task.inputs(2)), model)
        return Report()

    return _attempt(action)
