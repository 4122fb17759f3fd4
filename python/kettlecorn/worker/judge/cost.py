"""What a task would cost, found on meta tensors, and the globals through which it can be shrunk."""

import ast
import contextlib
from dataclasses import dataclass, field
from typing import Any

import torch

from kettlecorn.private_torch.dispatch import Operator, OperatorMode, tensors_in
from kettlecorn.private_triton import compiling
from kettlecorn.worker.calls import worker_call
from kettlecorn.worker.judge import emulation, weights
from kettlecorn.worker.judge.memory import has_memory
from kettlecorn.worker.judge.setup import Setup
from kettlecorn.worker.judge.values import Inputs, Outputs
from kettlecorn.worker.recurrences import OneStep
from kettlecorn.worker.tasks import LoadedTask, import_common_packages, load_task


def _size(tensors: list[torch.Tensor]) -> int:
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
        transposed = operator.name in ("convolution", "_convolution") and bool(args[6])
        return OperatorCall(operator.name, shapes_of(args), shapes_of(result), transposed)


class Counter(OperatorMode):
    def __init__(self) -> None:
        super().__init__()
        self.operators: list[OperatorCall] = []
        self._results: dict[str, object] = {}

    def handle(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = (
            operator.run(*args, **kwargs) if operator.is_view or operator.written else self._run(operator, args, kwargs)
        )
        if not operator.is_view:
            self.operators.append(OperatorCall.of(operator, args, result))
        return result

    def _run(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Shape functions are slow, and a loop asks the same of them many times."""
        tensors = tensors_in((args, kwargs))
        if not tensors or not all(tensor.is_meta for tensor in tensors):
            return operator.run(*args, **kwargs)
        plain = [arg for arg in (*args, *kwargs.items()) if not tensors_in(arg)]
        key = repr((operator.run, plain, [(t.shape, t.stride(), t.dtype) for t in tensors]))
        known = self._results.get(key)
        if isinstance(known, torch.Tensor):
            return torch.empty_strided(known.shape, known.stride(), dtype=known.dtype, device="meta")
        result = self._results[key] = operator.run(*args, **kwargs)
        return result

    def count_recurrence(self, _name: str, args: Any, result: Any) -> None:
        self.operators.append(OperatorCall("_cudnn_rnn", shapes_of([args[0], args[2]]), shapes_of(result[0])))


def build_on_meta(setup: Setup, task: LoadedTask, cls: type[torch.nn.Module] | None = None) -> torch.nn.Module:
    try:
        with torch.device("meta"):
            model = setup.build(task, cls)
    except Exception:  # the constructor reads a value
        model = setup.build(task, cls)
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


@worker_call
def estimate(setup: Setup) -> Estimate:
    counter = Counter()
    outputs = None
    with emulation.Devices("meta"), compiling.without_kernels():
        task = load_task(setup.source, setup.entry_point, setup.overrides)
        model = build_on_meta(setup, task)
        inputs = inputs_on_meta(setup, task)
        with contextlib.suppress(Exception), torch.device("meta"), OneStep(counter.count_recurrence), counter:
            outputs = Outputs.of(model(*inputs.arguments())).tensors
    return Estimate(
        entry_point=task.entry_point,
        complete=outputs is not None and all(tensor.numel() > 0 for tensor in outputs),
        operators=counter.operators,
        input_shapes=shapes_of(inputs.tensors),
        input_bytes=_size(inputs.tensors),
        output_bytes=_size(outputs or []),
        weight_bytes=_size([*weights.tensors_of(model).values()]),
    )


@worker_call
def size_globals(setup: Setup) -> list[tuple[str, int | list[int]]]:
    """The task's integers, and sequences of them, that are written out and not computed from other globals."""
    with emulation.Devices("meta"):
        values = vars(load_task(setup.source, setup.entry_point).module)
    names: dict[str, bool] = {}
    for statement in ast.parse(setup.source.removeprefix("\ufeff")).body:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            used = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
            literal = all(isinstance(node.ctx, ast.Store) or node.id == "int" for node in used)
            names.update({node.id: literal for node in used if isinstance(node.ctx, ast.Store)})
    found = []
    for name, literal in names.items():
        value: Any = values.get(name)
        items = value if isinstance(value, list | tuple) else [value]
        if literal and items and all(type(item) is int and abs(item) < 2**62 for item in items):
            found.append((name, value))
    return found


def warm_up() -> None:
    """Tasks and shape functions import much on first use."""
    import_common_packages()
    with torch.device("meta"), torch.no_grad(), Counter():
        layers = torch.nn.Conv2d(2, 2, 1), torch.nn.BatchNorm2d(2), torch.nn.LayerNorm(3), torch.nn.Linear(3, 3)
        torch.nn.Sequential(*layers).eval()(torch.randn(2, 2, 3, 3)).softmax(-1).mean()
