"""A task's data flow, traced on meta tensors so that its sizes cost nothing. src/dataset/graph.cpp reads it."""

from dataclasses import dataclass
from typing import Any

import torch

from kettlecorn.private_torch.dispatch import Operator, OperatorMode, tensors_in
from kettlecorn.private_torch.schemas import named_arguments
from kettlecorn.private_triton import compiling
from kettlecorn.worker.calls import worker_call
from kettlecorn.worker.judge import cost, emulation
from kettlecorn.worker.judge.setup import Setup
from kettlecorn.worker.judge.values import Outputs
from kettlecorn.worker.recurrences import OneStep
from kettlecorn.worker.rehearsal import rehearsal
from kettlecorn.worker.tasks import load_task


@dataclass
class Node:
    name: str
    inputs: list[int]
    settings: dict[str, object]
    view: bool
    shape: list[int]
    dtype: str


@dataclass
class Graph:
    nodes: list[Node]
    outputs: list[int]


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value if type(value) is int and abs(value) < 2**63 else str(value)


class _GraphRecorder(OperatorMode):
    """One node for each tensor that is made or written, after the nodes that it is made from."""

    def __init__(self) -> None:
        super().__init__()
        self.nodes: list[Node] = []
        self._makers: dict[int, int] = {}
        self._writers: dict[int, int] = {}
        self._alive: list[object] = []  # so that no id is used twice

    def _memory_of(self, tensor: torch.Tensor) -> int:
        memory = tensor.untyped_storage() if tensor.layout == torch.strided else tensor
        self._alive.append(memory)
        return id(memory)

    def add(self, tensor: torch.Tensor, name: str, inputs: list[int], settings: dict[str, object], view: bool) -> int:
        self._alive.append(tensor)
        self._makers[id(tensor)] = len(self.nodes)
        self.nodes.append(Node(name, inputs, settings, view, list(tensor.shape), str(tensor.dtype)))
        return len(self.nodes) - 1

    def node_of(self, tensor: torch.Tensor) -> int:
        maker = self._makers.get(id(tensor))
        if maker is None:
            maker = self.add(tensor, "weight", [], {}, False)
        writer = self._writers.get(self._memory_of(tensor), -1)
        return self.add(tensor, "reread", [writer, maker], {}, True) if writer > maker else maker

    def record(self, name: str, arguments: dict[str, object], result: Any, view: bool = False) -> None:
        inputs = [self.node_of(tensor) for tensor in tensors_in(arguments)]
        settings = {key: _plain(value) for key, value in arguments.items() if not tensors_in(value)}
        for place, tensor in enumerate(tensors_in(result)):
            self.add(tensor, name, inputs, settings | {"result": place}, view)

    def handle(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = operator.run(*args, **kwargs)
        arguments = named_arguments(operator, args, kwargs)
        self.record(operator.name, arguments, result, operator.is_view)
        if operator.written and not operator.is_view:
            self._writers.update({self._memory_of(tensor): self._makers[id(tensor)] for tensor in tensors_in(result)})
        return result

    def record_recurrence(self, name: str, args: Any, result: Any) -> None:
        sequence, state, _, has_biases, layers, _, _, bidirectional, batch_first = args
        settings = {"has_biases": has_biases, "layers": layers, "batch_first": batch_first}
        self.record(name + "_both_ways" * bidirectional, {"input": sequence, "state": state, **settings}, result)


@worker_call
def trace(source: str, entry_point: str) -> Graph:
    """Raises if the task fails, or needs the values of a tensor."""
    setup = Setup(source, entry_point, "cpu", "fp32", train=False, seed=0, overrides={})
    graph = _GraphRecorder()
    with emulation.Devices("meta"), compiling.without_kernels():
        task = load_task(source, entry_point)
        model = cost.build_on_meta(setup, task)
        inputs = cost.inputs_on_meta(setup, task)
        for place, tensor in enumerate(inputs.tensors):
            graph.add(tensor, "input", [], {"place": place}, False)
        with torch.device("meta"), OneStep(graph.record_recurrence), graph:
            outputs = Outputs.of(model(*inputs.arguments())).tensors
    return Graph(graph.nodes, [graph.node_of(tensor) for tensor in outputs])


def warm_up() -> None:
    cost.warm_up()
    with rehearsal() as source:
        trace(source, "Model")
