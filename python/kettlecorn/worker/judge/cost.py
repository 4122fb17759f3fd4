"""What a task would cost, found on meta tensors, and the globals through which it can be shrunk."""

import contextlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from kettlecorn.private_torch.dispatch import Operator, OperatorMode, tensors_in
from kettlecorn.private_triton import compiling
from kettlecorn.worker import meta, task_globals
from kettlecorn.worker.calls import worker_call
from kettlecorn.worker.judge import emulation, gradients, weights
from kettlecorn.worker.judge.memory import has_memory
from kettlecorn.worker.judge.setup import Setup
from kettlecorn.worker.judge.values import Inputs
from kettlecorn.worker.recurrences import OneStep
from kettlecorn.worker.rehearsal import rehearsal
from kettlecorn.worker.tasks import LoadedTask, import_common_packages

_TRANSPOSED = {"convolution": 6, "_convolution": 6, "convolution_backward": 7}  # the place of that argument


def size_of(tensors: list[torch.Tensor]) -> int:
    return sum(tensor.numel() * tensor.element_size() for tensor in tensors)


def shapes_of(value: Any) -> list[list[int]]:
    return [list(tensor.shape) for tensor in tensors_in(value) if has_memory(tensor)]


@dataclass
class OperatorCall:
    """What the executable needs to count an operator's work."""

    name: str = ""
    shapes: list[list[int]] = field(default_factory=list)  # of its tensor arguments
    results: list[list[int]] = field(default_factory=list)
    transposed: bool = False

    @staticmethod
    def of(operator: Operator, args: tuple[Any, ...], result: Any) -> "OperatorCall":
        place = _TRANSPOSED.get(operator.name)
        transposed = place is not None and bool(args[place])
        return OperatorCall(operator.name, shapes_of(args), shapes_of(result), transposed)


class Counter(OperatorMode):
    def __init__(self) -> None:
        super().__init__()
        self.operators: list[OperatorCall] = []

    def handle(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = meta.run(operator, args, kwargs)
        if not operator.is_view:
            self.operators.append(OperatorCall.of(operator, args, result))
        return result

    def count_recurrence(self, _name: str, args: Any, result: Any) -> None:
        self.operators.append(OperatorCall("_cudnn_rnn", shapes_of([args[0], args[2]]), shapes_of(result[0])))


def build_on_meta(setup: Setup, task: LoadedTask, cls: Callable[..., Any] | None = None) -> torch.nn.Module:
    model = meta.constructed(lambda: setup.build(task, cls))
    weights.convert_model(model, "meta", setup.dtype)
    return model


def inputs_on_meta(setup: Setup, task: LoadedTask) -> Inputs:
    try:
        with torch.device("meta"):
            inputs = Inputs.of(task.inputs(0))
    except Exception:
        inputs = Inputs.of(task.inputs(0))
    return inputs.with_tensors([weights.convert(tensor, "meta", setup.dtype) for tensor in inputs.tensors])


@dataclass
class Estimate:
    entry_point: str
    complete: bool  # false if `forward` stopped early: the shapes do not fit, or it needs real values
    operators: list[OperatorCall]
    input_shapes: list[list[int]]
    input_bytes: int
    output_bytes: int
    weight_bytes: int
    saved_bytes: int


@worker_call
def estimate(setup: Setup) -> Estimate:
    counter = Counter()
    outputs = None
    saved: dict[int, torch.Tensor] = {}
    saving = torch.autograd.graph.saved_tensors_hooks(lambda x: saved.setdefault(id(x), x), lambda x: x)
    with emulation.Devices("meta"), compiling.without_kernels():
        task = setup.load_task()
        model = build_on_meta(setup, task)
        inputs = inputs_on_meta(setup, task)
        with contextlib.suppress(Exception), torch.device("meta"), OneStep(counter.count_recurrence), counter:
            with saving if setup.backward else contextlib.nullcontext():
                outputs = gradients.call_model(model, inputs, setup.backward).tensors
    return Estimate(
        entry_point=task.entry_point,
        complete=outputs is not None and all(tensor.numel() > 0 for tensor in outputs),
        operators=counter.operators,
        input_shapes=shapes_of(inputs.tensors),
        input_bytes=size_of(inputs.tensors),
        output_bytes=size_of(outputs or []),
        weight_bytes=size_of([*weights.tensors_of(model).values()]),
        saved_bytes=size_of([*saved.values()]),
    )


@worker_call
def run(setup: Setup) -> None:
    """One call on real tensors. Raises if it fails."""
    task = setup.load_task()
    setup.build(task)(*task.inputs(0))


@dataclass
class Size:
    name: str
    values: list[int]
    is_sequence: bool


@worker_call
def size_globals(setup: Setup, keeps_arguments: bool) -> list[Size]:
    """The task's integers, and sequences of them, that are written out and not computed from other globals.

    With `keeps_arguments`, only those on which the model and its constructor's arguments do not depend.
    """
    with emulation.Devices("meta"):
        task = setup.load_task(shrunk=False)
    kept = task_globals.read_by(setup.source, ["get_init_inputs", task.entry_point]) if keeps_arguments else set()
    found = []
    for name in dict.fromkeys([*task_globals.written_out(setup.source), *task.replaced]):
        value: Any = vars(task.module).get(name)
        items = value if isinstance(value, list | tuple) else [value]
        if name not in kept and items and all(type(item) is int and abs(item) < 2**62 for item in items):
            found.append(Size(name, list(items), items is value))
    return found


@worker_call
def list_workloads(setup: Setup) -> list[list[tuple[str, Any]]]:
    """What each replaces, for people: a value that JSON has no form for is given as Python prints it."""
    with emulation.Devices("meta"):
        listed = task_globals.workloads_of(vars(setup.load_task(shrunk=False).module))
    return [[(name, json.loads(json.dumps(value, default=repr))) for name, value in one.items()] for one in listed]


def warm_up() -> None:
    """Tasks and shape functions import much on first use."""
    import_common_packages()
    with rehearsal() as source:
        estimate(Setup(source, "Model", "cpu", "fp32", train=False, seed=0, overrides={"batch": 3}))
