"""Building and calling a model on meta tensors, which have shapes and no memory."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from kettlecorn.private_torch.dispatch import Operator, OperatorMode, tensors_in

_FACTORIES = (torch.empty, torch.zeros, torch.ones, torch.rand, torch.randn)
_MOST_REAL_ELEMENTS = 1 << 14
_INITIALISERS = {"uniform_", "normal_", "fill_", "zero_"}
# Whether these succeed, and the shapes of their results, depend only on which of their operands' sizes are equal.
_NEED_NO_SIZES = {"mm", "addmm", "bmm", "_softmax", "_log_softmax", "_to_copy", "clone", "mean", "sum", "var"}
_NEED_NO_SIZES |= {"native_batch_norm", "_native_batch_norm_legit_no_training", "native_layer_norm"}

_Form = tuple[tuple[int, ...], tuple[int, ...], torch.dtype]  # sizes, the axes from the outermost in memory, dtype
_known: dict[str, _Form | list[_Form]] = {}


class _LargeOnMeta(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function in _FACTORIES and args and kwargs.get("device") is None:
            shape = args[0] if isinstance(args[0], tuple | list) else args
            if math.prod(shape) > _MOST_REAL_ELEMENTS:
                kwargs = {**kwargs, "device": "meta"}
        return function(*args, **kwargs)


class _Uninitialised(OperatorMode):
    def handle(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        only_sets_values = operator.name in _INITIALISERS or (operator.is_pointwise and operator.name.endswith("_"))
        return args[0] if only_sets_values and args[0].is_meta else run(operator, args, kwargs)


_modes: list[Callable[[], Any]] = [lambda: torch.device("meta"), _LargeOnMeta]


def constructed(build: Callable[[], torch.nn.Module]) -> torch.nn.Module:
    """A constructor may read values, as of a list of rates. Then its small tensors are real, or at last all of them."""
    for mode in list(_modes):
        with contextlib.suppress(Exception), mode(), _Uninitialised():
            model = build()
            _modes.sort(key=lambda other: other is not mode)  # A worker builds one task many times.
            return model
    return build()


def _form(tensor: torch.Tensor, label: Callable[[int], int]) -> _Form:
    strides = tensor.stride()
    order = sorted(range(len(strides)), key=lambda axis: -strides[axis])
    return tuple(map(label, tensor.shape)), tuple(order), tensor.dtype


def _empty(form: _Form, sizes: Sequence[int] | None) -> torch.Tensor:
    labels, order, dtype = form
    shape = [sizes[label] for label in labels] if sizes else labels
    strides, step = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis], step = step, step * max(shape[axis], 1)
    return torch.empty_strided(shape, strides, dtype=dtype, device="meta")


def run(operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Shape functions are slow, and loops and other sizes ask the same of them many times."""
    tensors = [] if operator.is_view or operator.written else tensors_in((args, kwargs))
    if not tensors or not all(tensor.is_meta and tensor.layout == torch.strided for tensor in tensors):
        return operator.run(*args, **kwargs)
    labels = {0: 0, 1: 1}
    is_general = operator.is_pointwise or operator.name in _NEED_NO_SIZES

    def label(size: int) -> int:
        return labels.setdefault(size, len(labels)) if is_general else size

    def described(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return _form(value, label), [stride == 0 for stride in value.stride()]
        if isinstance(value, list | tuple):
            return list(map(label if operator.name == "native_layer_norm" else described, value))
        return float if is_general and isinstance(value, float) else value

    key = repr((operator.run, [described(arg) for arg in (*args, *kwargs.values())], list(kwargs)))
    sizes = list(labels) if is_general else None
    if (known := _known.get(key)) is not None:
        return tuple(_empty(form, sizes) for form in known) if isinstance(known, list) else _empty(known, sizes)
    result = operator.run(*args, **kwargs)
    results = result if type(result) is tuple else [result]
    if all(type(one) is torch.Tensor and one.is_meta and one.layout == torch.strided for one in results):
        forms = [_form(one, label) for one in results]
        if sizes is None or len(labels) == len(sizes):
            _known[key] = forms if results is result else forms[0]
    return result
