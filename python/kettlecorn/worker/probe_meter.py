"""Watches the torch calls of one trial: how far it got, what it cost, and which inputs reached its last call."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

# One element written takes about as long as this many operations of a matrix product.
FLOPS_PER_ELEMENT = 100
_SOURCES = "kettlecorn_sources"

Shape = tuple[int, ...]


@dataclasses.dataclass
class Operand:
    shape: Shape
    sources: int


@dataclasses.dataclass
class Work:
    steps: int
    flops: float
    elements: int
    operations: int
    operation: str
    operands: list[Operand]


class TooLarge(Exception):
    pass


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors_in(item)
    elif isinstance(value, Mapping):
        yield from tensors_in(list(value.values()))
    elif dataclasses.is_dataclass(value):
        yield from tensors_in([getattr(value, field.name, None) for field in dataclasses.fields(value)])


def _contraction(operands: list[Shape], result: Shape) -> float:
    """Exact for two operands with no batch axis, and above the truth by the batch's square root otherwise."""
    return 2 * math.sqrt(math.prod(result) * math.prod(math.prod(shape) for shape in operands[:2]))


def _product(operands: list[Shape], result: Shape) -> float:
    return 2 * math.prod(result) * operands[0][-1]


def _added_product(operands: list[Shape], result: Shape) -> float:
    return _product(operands[1:], result)


def _convolution(operands: list[Shape], result: Shape) -> float:
    return 2 * math.prod(result) * math.prod(operands[1][1:])


def _transposed_convolution(operands: list[Shape], result: Shape) -> float:
    # A GPU kernel gathers for each output, so it pays for the zeros between the inputs too.
    return 2 * math.prod(result) * operands[1][0] * math.prod(operands[1][2:])


def _attention(operands: list[Shape], result: Shape) -> float:
    return 4 * math.prod(result) * operands[1][-2]


def _layer(operands: list[Shape], result: Shape) -> float:
    """A fused layer that multiplies every position of its input by each of its matrices."""
    return 2 * math.prod(result[:-1]) * sum(math.prod(shape) for shape in operands[1:] if len(shape) == 2)


_FLOPS: dict[str, Callable[[list[Shape], Shape], float]] = {
    **dict.fromkeys(("linear", "matmul", "__matmul__", "mm", "bmm"), _product),
    **dict.fromkeys(("addmm", "baddbmm"), _added_product),
    **dict.fromkeys(("einsum", "tensordot"), _contraction),
    **dict.fromkeys(("conv1d", "conv2d", "conv3d"), _convolution),
    **dict.fromkeys(("conv_transpose1d", "conv_transpose2d", "conv_transpose3d"), _transposed_convolution),
    **dict.fromkeys(("multi_head_attention_forward", "lstm", "gru", "rnn_tanh", "rnn_relu"), _layer),
    "scaled_dot_product_attention": _attention,
}


def _shape(tensor: torch.Tensor) -> Shape:
    return (1, 1) if tensor.is_nested or torch.nn.parameter.is_lazy(tensor) else tuple(tensor.shape)


class Meter(TorchFunctionMode):
    """Raises TooLarge once the work passes `limit`, in floating-point operations."""

    def __init__(self, limit: float) -> None:
        super().__init__()
        self.limit = limit
        self.steps = 0
        self.operations = 0
        self.flops = 0.0
        self.elements = 0
        self.last_name = ""
        self.last_operands: list[torch.Tensor] = []
        self.inside_call = False

    def follow(self, inputs: list[Any]) -> None:
        for position, value in enumerate(inputs[:30]):
            for tensor in tensors_in(value):
                vars(tensor)[_SOURCES] = 1 << position

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        operands = [*tensors_in(args), *tensors_in(kwargs)]
        self.last_name, self.last_operands, self.inside_call = getattr(func, "__name__", ""), operands, True
        result = func(*args, **(kwargs or {}))
        self.inside_call = False
        self.steps += 1
        if results := list(tensors_in(result)):
            self._count(operands, results)
        return result

    def _count(self, operands: list[torch.Tensor], results: list[torch.Tensor]) -> None:
        sources = 0
        for operand in operands:
            sources |= vars(operand).get(_SOURCES, 0)
        if sources:
            for tensor in results:
                vars(tensor)[_SOURCES] = sources
        shape = _shape(results[0])
        if not any(results[0] is operand for operand in operands):
            self.operations += 1
            self.elements += math.prod(shape)
        if self.last_name in _FLOPS and len(operands) > 1:
            self.flops += _FLOPS[self.last_name]([_shape(operand) or (1,) for operand in operands], shape)
        if self.flops + FLOPS_PER_ELEMENT * self.elements > self.limit:
            raise TooLarge("the model is too large to try at these sizes")

    def report(self) -> Work:
        operands = [Operand(_shape(tensor), vars(tensor).get(_SOURCES, 0)) for tensor in self.last_operands[:8]]
        failed = self.last_name if self.inside_call else ""
        return Work(self.steps, self.flops, self.elements, self.operations, failed, operands)
