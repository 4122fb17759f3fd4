"""Watches the torch calls of one trial: how far it got, what it cost, and which inputs reached its last call."""

import contextlib
import dataclasses
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from kettlecorn.worker import brief_weights
from kettlecorn.worker.probe_shortcut import skip_layer

# One element written takes about as long as this many operations of a matrix product.
FLOPS_PER_ELEMENT = 100
# Of any task that is worth verifying on a CPU. The elements are those of its weights, or of its intermediate results.
MAX_FLOPS = 5e10
MAX_ELEMENTS = 1.6e8
MAX_FOLLOWED = 62
MAX_DEPTH = 6
_BEYOND_MEMORY = 3 << 28  # elements: asking for these fails at once, and so costs the search nothing
_BYTES_PER_ELEMENT = 8
_SPARE_BYTES = 256 << 20
_FACTORIES = (torch.empty, torch.zeros, torch.ones, torch.rand, torch.randn)
_VIEWS = ("__get__", "__getitem__", "detach", "view", "view_as", "reshape", "t")
_TOO_LARGE = "the model is too large to try at these sizes"
_SOURCES = "kettlecorn_sources"
_FIXED_AXIS = "kettlecorn_fixed_axis"  # whose size the weights decide, whatever the inputs are
_REARRANGING = ("view", "reshape", "permute", "transpose", "t", "flatten", "rearrange", "unfold", "einsum")

Shape = tuple[int, ...]


@dataclasses.dataclass
class Operand:
    shape: Shape
    sources: int


@dataclasses.dataclass
class Layer:
    kind: str
    shape: list[int]


@dataclasses.dataclass
class Use:
    sources: int
    layer: Layer
    is_direct: bool


@dataclasses.dataclass
class Work:
    steps: int
    places: int
    uses: list[Use]
    work: float
    flops: float
    elements: int
    operations: int
    operation: str
    operands: list[Operand]
    is_width_fixed: bool


class TooLarge(Exception):
    pass


def _is_record(value: Any) -> bool:
    """An object that only holds values: a namespace, a distribution, or one of the slice's own classes."""
    is_own = type(value).__module__.startswith(("slice_", "task")) and not isinstance(value, torch.nn.Module)
    return (is_own or isinstance(value, SimpleNamespace | torch.distributions.Distribution)) and hasattr(
        value, "__dict__"
    )


def tensors_in(value: Any, depth: int = 0) -> Iterator[torch.Tensor]:
    items: Iterable[Any] = ()
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple):
        items = value
    elif isinstance(value, Mapping):
        items = value.values()
    elif value is None or isinstance(value, int | float | slice):
        return
    elif dataclasses.is_dataclass(value):
        items = [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    elif _is_record(value):
        items = vars(value).values()
    for item in items if depth < MAX_DEPTH else ():
        yield from tensors_in(item, depth + 1)


def sources_of(tensors: Iterable[torch.Tensor]) -> int:
    sources = 0
    for tensor in tensors:
        sources |= vars(tensor).get(_SOURCES, 0)
    return sources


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
_WEIGHTED = {*_FLOPS, "embedding"}


def _shape(tensor: torch.Tensor) -> Shape:
    return (1, 1) if tensor.is_nested or torch.nn.parameter.is_lazy(tensor) else tuple(tensor.shape)


def _layer_of(name: str, weight: Shape, args: Any) -> Layer | None:
    """The layer that a call with this weight stands for."""
    if len(weight) < 2:
        return None
    if name in ("linear", "matmul", "mm"):
        return Layer("Linear", [weight[-1 if name == "linear" else -2]])
    if name.startswith("conv_transpose"):
        return Layer(f"ConvTranspose{name[-2:]}", [weight[0]])
    if name.startswith("conv"):
        return Layer(name.title()[:-1] + "d", [weight[1] * (args[6] if len(args) > 6 and type(args[6]) is int else 1)])
    return Layer("Embedding", [weight[0]]) if name == "embedding" else None


def _state_shape(layer: Any, sequence: Any) -> list[int]:
    if isinstance(layer, torch.nn.RNNCellBase):
        return [sequence.shape[0], layer.hidden_size]
    is_packed = isinstance(sequence, torch.nn.utils.rnn.PackedSequence)
    return list(layer.get_expected_hidden_size(*(sequence[:2] if is_packed else (sequence, None))))


def _width_axis(name: str) -> int | None:
    """The axis of its first operand that a layer's weights must fit."""
    if name in ("linear", "layer_norm"):
        return -1
    return 1 if name.startswith("conv") or name in ("batch_norm", "group_norm", "instance_norm") else None


def _fixed_axis(name: str, operands: list[torch.Tensor], result: torch.Tensor) -> int | None:
    if name in _WEIGHTED and len(operands) > 1 and not sources_of(operands[1:2]):
        return _width_axis(name) if result.dim() >= operands[1].dim() else None
    axes = {vars(tensor).get(_FIXED_AXIS) for tensor in operands if sources_of([tensor])}
    keeps_axes = name not in _REARRANGING and name not in _WEIGHTED and result.dim() == operands[0].dim()
    return axes.pop() if len(axes) == 1 and keeps_axes else None


class Meter(TorchFunctionMode):
    """Raises TooLarge once the work that it really does passes `limit`, in floating-point operations."""

    def __init__(self, limit: float, is_building: bool = False) -> None:
        super().__init__()
        self.limit = limit
        self.is_building = is_building
        self.steps = 0
        self.places: set[tuple[object, ...]] = set()
        self.inputs: list[torch.Tensor] = []
        self.uses: dict[int, Use] = {}
        self.operations = 0
        self.flops = 0.0
        self.elements = 0
        self.work = 0.0
        self.last_name = ""
        self.last_operands: list[torch.Tensor] = []
        self.inside_call = False

    def most_bytes(self) -> int:
        """More than calls that stay within the limit can need, with their temporaries."""
        return _SPARE_BYTES + int(_BYTES_PER_ELEMENT * self.limit / FLOPS_PER_ELEMENT)

    def follow(self, inputs: list[Any]) -> None:
        self.inputs = list(tensors_in(inputs))[:MAX_FOLLOWED]
        for position, tensor in enumerate(self.inputs):
            vars(tensor)[_SOURCES] = 1 << position

    def note_recurrence(self, layer: Any, args: tuple[Any, ...]) -> None:
        """A hook for recurrent layers, which check their arguments before any call of torch shows them."""
        with contextlib.suppress(Exception):
            is_cell = isinstance(layer, torch.nn.RNNCellBase)
            self._note_use(next(tensors_in(args)), Layer("RNNCell" if is_cell else "RNN", [layer.input_size]))
            lacks_pair = isinstance(layer, torch.nn.LSTM | torch.nn.LSTMCell) and isinstance(args[1], torch.Tensor)
            for state in tensors_in(args[1]):
                self._note_use(state, Layer("States" if lacks_pair else "State", _state_shape(layer, args[0])))

    def _note_use(self, tensor: torch.Tensor, layer: Layer | None) -> None:
        if layer and (sources := sources_of([tensor])):
            self.uses.setdefault(sources, Use(sources, layer, any(tensor is given for given in self.inputs)))

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        operands = [*tensors_in(args), *tensors_in(kwargs)]
        self.last_name, self.last_operands, self.inside_call = getattr(func, "__name__", ""), operands, True
        weight = operands[1] if len(operands) > 1 and not sources_of(operands[1:2]) else None
        if weight is not None and self.last_name in _WEIGHTED:
            self._note_use(operands[0], _layer_of(self.last_name, _shape(weight), args))
        result = None if self.is_building else skip_layer(func, args, kwargs or {})
        is_skipped = result is not None
        if not is_skipped:
            result = self._call(func, args, kwargs or {})
        self.inside_call = False
        self.steps += 1
        caller = sys._getframe(1)
        layer = id(weight) if isinstance(weight, torch.nn.Parameter) else 0
        self.places.add((id(caller.f_code), caller.f_lasti, self.last_name, layer))
        if results := list(tensors_in(result)):
            self._count(operands, results, is_skipped)
        return result

    def _call(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        count = math.prod(brief_weights.shape_asked(args)) if func in _FACTORIES else 0
        if count >= _BEYOND_MEMORY:
            return func(*args, **kwargs)
        if count and (self.elements + count > MAX_ELEMENTS or self.work + self._work_of(count) > self.limit):
            kwargs = {**kwargs, "device": "meta"}  # It is about to be refused, and filling it could take seconds.
        try:
            return brief_weights.call(func, args, kwargs) if self.is_building else func(*args, **kwargs)
        except RuntimeError as error:
            if "can't allocate memory" not in str(error):
                raise
        self.work = max(self.work, self.limit)
        raise TooLarge(_TOO_LARGE)

    def _work_of(self, elements: int) -> float:
        is_weight = self.is_building and self.last_name == "empty"
        return FLOPS_PER_ELEMENT * (min(elements, brief_weights.LEAST_REPEATING) / 2 if is_weight else elements)

    def _count(self, operands: list[torch.Tensor], results: list[torch.Tensor], is_skipped: bool) -> None:
        if sources := sources_of(operands):
            axis = _fixed_axis(self.last_name, operands, results[0])
            for tensor in results:
                vars(tensor).update({_SOURCES: sources, _FIXED_AXIS: axis})
        shape = _shape(results[0])
        # Initialisers read a weight through `.data`, views and state_dict(), none of which makes a new one.
        is_alias = self.is_building and self.last_name in _VIEWS
        if not is_alias and not any(results[0] is operand for operand in operands):
            self.operations += 1
            self.elements += math.prod(shape)
            self.work += self._work_of(math.prod(shape))
        if self.last_name in _FLOPS and len(operands) > 1:
            flops = _FLOPS[self.last_name]([_shape(operand) or (1,) for operand in operands], shape)
            self.flops += flops
            self.work += 0 if is_skipped else flops
        if self.work > self.limit or self.flops > MAX_FLOPS or self.elements > MAX_ELEMENTS:
            raise TooLarge(_TOO_LARGE)

    def report(self) -> Work:
        operands = [Operand(_shape(tensor), sources_of([tensor])) for tensor in self.last_operands[:8]]
        failed = self.last_name if self.inside_call else ""
        axis = _width_axis(failed)
        is_fixed = axis is not None and bool(operands) and vars(self.last_operands[0]).get(_FIXED_AXIS) == axis
        cost = (self.work, self.flops, self.elements, self.operations)
        return Work(
            self.steps, len(self.places), list(self.uses.values())[:MAX_FOLLOWED], *cost, failed, operands, is_fixed
        )
