"""Builds and calls a task's model, with every expression of the task reporting its value."""

import contextlib
import copy
import pickle
import random
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any

import numpy
import torch
from torch.multiprocessing.reductions import StorageWeakRef

from kettlecorn.private_torch import half_products
from kettlecorn.private_torch.dispatch import Operator, OperatorMode, tensors_in, unhooked
from kettlecorn.worker import contents, meta
from kettlecorn.worker.brief_weights import BriefWeights
from kettlecorn.worker.calls import worker_call
from kettlecorn.worker.judge.setup import DTYPES
from kettlecorn.worker.judge.weights import convert, convert_model
from kettlecorn.worker.lower_values import map_tensors
from kettlecorn.worker.recurrences import OneStep
from kettlecorn.worker.rehearsal import rehearsal
from kettlecorn.worker.tasks import LoadedTask, seed_everything, write_source
from kettlecorn.worker.writer.devices import Devices, storages
from kettlecorn.worker.writer.instrument import REPORT, RESIZE, Span, instrument
from kettlecorn.worker.writer.values import Value, Values

_SEED = 0
_PRODUCTS = ("mm", "addmm", "bmm", "baddbmm", "convolution")
# Their results' shapes, or Python numbers, depend on values. So does indexing with a mask.
_VALUE_READS = {"_local_scalar_dense", "nonzero", "masked_select", "equal", "allclose", "_unique2", "unique_dim"}
_VALUE_READS |= {"unique_consecutive", "bincount", "_pack_padded_sequence"}
_DEEPEST_INPUT = 6
_OTHER_INPUTS = (-1, 0, 4)  # factors of further draws, for a model whose path depends on values
# A larger task runs on meta tensors. For a small one those are slower, and they check less.
_MOST_REAL_INPUTS = 1 << 19
_MOST_REAL_WEIGHTS = 1 << 24
_MOST_REAL_IF_NEEDED = 8  # times those, for a task that reads values
_MOST_EVALUATIONS = 200_000  # of expressions in one trace: a deep network takes a tenth of it


@dataclass
class Site:
    span: Span
    values: list[int] = field(default_factory=list)
    operators: list[str] = field(default_factory=list)
    in_constructor: bool = False


@dataclass
class Trace:
    values: list[Value]
    sites: list[Site]
    operators: list[str]
    model: int
    reads_values: bool


@dataclass
class Sizes:
    offsets: list[int]
    replacements: list[tuple[int, int]]


@dataclass
class Call:
    entry_point: str
    precision: str
    train: bool
    backward: bool
    is_large: bool  # even if its inputs are small


def _other_generators() -> bytes:
    return pickle.dumps((random.getstate(), numpy.random.get_state()))


class Recorder(OperatorMode):
    """Follows which memory depends on the inputs, and gives each operator on it to the expression that ran it."""

    def __init__(self, file: str, backward: bool) -> None:
        super().__init__()
        self._backward = backward
        self._devices = Devices()
        self.values = Values(self._varies, self._devices.is_on_host)
        self.reads_values = False
        self.sites: dict[Span, Site] = {}
        self.operators: set[str] = set()
        self._file = file
        self._in_forward = False
        self._evaluations = 0
        self._reported: set[tuple[Span, int]] = set()
        self._varying: set[StorageWeakRef] = set()
        self._unclaimed: dict[FrameType | None, list[str]] = defaultdict(list)

    def _varies(self, tensor: torch.Tensor) -> bool:
        return tensor.layout == torch.strided and StorageWeakRef(tensor.untyped_storage()) in self._varying

    def _mark(self, tensors: list[torch.Tensor]) -> None:
        self._varying.update(storages(tensors))

    @contextlib.contextmanager
    def watching(self, inputs: list[torch.Tensor]) -> Iterator[None]:
        self._mark(inputs)
        self._in_forward = True
        generators = _other_generators()
        try:
            with self._devices, self:
                yield
        finally:
            self._in_forward = False
        self.reads_values |= self._devices.reads_values or generators != _other_generators()

    @contextlib.contextmanager
    def unless_it_fails(self) -> Iterator[None]:
        """Around a call that the model may refuse, and that then leaves no record."""
        before = copy.deepcopy(self.sites), set(self._reported)
        evaluations = self._evaluations
        try:
            yield
        except Exception:
            self.sites, self._reported = before
        self._evaluations = evaluations

    def handle(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = meta.run(operator, args, kwargs)
        reads_no_values = operator.name.endswith("_like") or operator.name.startswith("new_")
        if not operator.is_view:
            self.operators.add(operator.name)
        operands = tensors_in((args, kwargs))
        has_mask = operator.name == "index" and any(one.dtype in (torch.bool, torch.uint8) for one in operands[1:])
        self.reads_values |= has_mask or operator.name in _VALUE_READS
        if operator.name == "lift_fresh" or not (operator.is_view or operator.written):
            self._devices.note_new(tensors_in(result), [] if operator.is_view else operands)
        if operator.name == "_pack_padded_sequence":
            self._devices.keep_on_host(result[1])
        # A product's gradient must be a kernel's work, even if it is one of weights alone.
        is_trained = self._backward and operator.name in _PRODUCTS and any(one.requires_grad for one in operands)
        if operator.is_view or reads_no_values or not (is_trained or any(map(self._varies, operands))):
            return result
        self._mark(tensors_in(result))
        frame: FrameType | None = sys._getframe()
        while frame is not None and frame.f_code.co_filename != self._file:
            frame = frame.f_back
        self._unclaimed[frame].append(operator.name)
        return result

    def report(self, span: Span, value: object) -> object:
        site = self.sites.get(span) or self.sites.setdefault(span, Site(span))
        if not self._in_forward:
            site.in_constructor = True
            if isinstance(value, torch.nn.Module):
                self.values.made_at.setdefault(value, span)
            return value
        self._evaluations += 1
        if self._evaluations > _MOST_EVALUATIONS:
            raise OverflowError(f"its loops evaluate more than {_MOST_EVALUATIONS:,} expressions")
        # Operands report before the expression that uses them, so whatever ran since is this one's own.
        site.operators = list(dict.fromkeys([*site.operators, *self._unclaimed.pop(sys._getframe(1), [])]))
        with unhooked():
            index = self.values.index(value)
        if (span, index) not in self._reported:
            self._reported.add((span, index))
            site.values.append(index)
        return value


def _load(code: CodeType, entry_point: str, names: dict[str, object]) -> LoadedTask:
    module = sys.modules["task"] = ModuleType("task")
    vars(module).update(names, __file__=code.co_filename)
    seed_everything(_SEED)
    exec(code, vars(module))
    return LoadedTask(module, entry_point)


def _size_of(task: LoadedTask) -> float:
    """Above 1 it is too large for real tensors."""
    with contextlib.suppress(Exception):
        with torch.device("meta"):
            inputs = sum(tensor.numel() for tensor in tensors_in(task.inputs(_SEED)))
        if inputs > _MOST_REAL_INPUTS * _MOST_REAL_IF_NEEDED:
            return inputs / _MOST_REAL_INPUTS
        model = meta.constructed(lambda: task.build(_SEED))
        weights = sum(weight.numel() for weight in contents.parameters(model).values())
        return max(inputs / _MOST_REAL_INPUTS, weights / _MOST_REAL_WEIGHTS)
    return 0


@dataclass
class _Placement:
    """Decided by the first call, since a worker sees one task."""

    size: float | None = None
    on_meta: bool = False


_placement = _Placement()


def _tensors_within(value: object, depth: int = _DEEPEST_INPUT) -> list[torch.Tensor]:
    """Also those that objects hold."""
    if isinstance(value, torch.Tensor):
        return [value]
    fields = value if isinstance(value, dict) else getattr(value, "__dict__", {})
    parts = value if isinstance(value, list | tuple) else fields.values()
    return [tensor for part in parts for tensor in _tensors_within(part, depth - 1)] if depth else []


def _flags(model: torch.nn.Module) -> list[dict[str, object]]:
    """What may show a model's code whether it has been called: its numbers, and which attributes are None."""
    return [
        {name: value if isinstance(value, int | float) else value is None for name, value in vars(owner).items()}
        for owner in contents.modules(model)
    ]


def _scaled(inputs: list[Any], factor: float) -> Any:
    return map_tensors(lambda tensor: tensor * factor if tensor.is_floating_point() else tensor, inputs)


def _call_model(
    task: LoadedTask, how: Call, recorder: Recorder | None, explores: bool = False
) -> tuple[Any, list[Any]]:
    """The model, and the inputs that it was called with. If it `explores`, further calls look for other paths."""
    if _placement.size is None:
        _placement.size = _size_of(task)
        _placement.on_meta = _placement.size > 1 or how.is_large
    device, dtype = "meta" if _placement.on_meta else "cpu", DTYPES[how.precision]
    if dtype != torch.float32:
        half_products.widen_where_slow()

    def prepared(tensor: torch.Tensor) -> torch.Tensor:
        tensor = convert(tensor, device, dtype)
        return tensor.detach().requires_grad_().clone() if how.backward and tensor.is_floating_point() else tensor

    try:
        with contextlib.ExitStack() as modes, torch.no_grad():
            with contextlib.nullcontext() if _placement.on_meta else BriefWeights():
                model = meta.constructed(lambda: task.build(_SEED)) if _placement.on_meta else task.build(_SEED)
            if _placement.on_meta:
                modes.enter_context(torch.device("meta"))
                modes.enter_context(OneStep())
            model.train(how.train)  # which a task may override, to return nothing
            convert_model(model, device, dtype)
            modes.enter_context(torch.set_grad_enabled(how.backward))
            inputs = map_tensors(prepared, task.inputs(_SEED))
            flags = _flags(model) if explores else []
            with recorder.watching(_tensors_within(inputs)) if recorder else contextlib.nullcontext():
                model(*inputs)
            if recorder and explores:
                varies = recorder.reads_values and not _placement.on_meta
                # A call that leaves something on the model may send the next one another way.
                for seed, factor in enumerate(
                    _OTHER_INPUTS if varies else [1] if flags != _flags(model) else [], _SEED + 1
                ):
                    others = map_tensors(prepared, _scaled(task.inputs(seed), factor))
                    with recorder.unless_it_fails(), recorder.watching(_tensors_within(others)):
                        model(*others)
    except (NotImplementedError, RuntimeError) as error:
        if not _placement.on_meta or "meta" not in str(error).lower() or _placement.size > _MOST_REAL_IF_NEEDED:
            raise
        _placement.on_meta = False  # The task needs real values.
        return _call_model(task, how, recorder, explores)
    return model, inputs


def _resizer(sizes: dict[int, int]) -> Callable[[int], int]:
    return lambda size: sizes.get(size, size)


def _task_file(source: str) -> str:
    path = Path.cwd() / "task.py"
    write_source(path, source)
    return str(path)


@worker_call
def input_shapes(source: str, how: Call) -> list[list[int]]:
    """Raises unless the model runs."""
    task = _load(compile(source, _task_file(source), "exec", dont_inherit=True), how.entry_point, {})
    return [list(tensor.shape) for tensor in tensors_in(_call_model(task, how, None)[1])]


@worker_call
def record(source: str, how: Call, other_sizes: Sizes) -> Trace:
    """Runs the task as it is written, and then with the other sizes if there are any."""
    file = _task_file(source)
    code = compile(instrument(source, other_sizes.offsets), file, "exec", dont_inherit=True)
    recorder = Recorder(file, how.backward)
    models = []
    for sizes in [{}, dict(other_sizes.replacements)] if other_sizes.replacements else [{}]:
        names: dict[str, object] = {REPORT: recorder.report, RESIZE: _resizer(sizes)}
        models.append(_call_model(_load(code, how.entry_point, names), how, recorder, explores=not sizes)[0])
    model = recorder.values.index(models[0])
    sites, operators = list(recorder.sites.values()), sorted(recorder.operators)
    return Trace(recorder.values.table, sites, operators, model, recorder.reads_values)


def rehearse() -> None:
    with rehearsal() as source:
        for is_large in (False, True):
            record(source, Call("Model", "fp32", train=False, backward=False, is_large=is_large), Sizes([], []))
            _placement.size = None
