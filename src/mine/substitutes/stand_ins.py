import decimal
import numbers
from functools import reduce
from typing import Any

import torch
from torch import nn

# The slicer asks for these by name.
__all__ = [
    "DictNamespace", "LegacyFunction", "PlainModule", "basestring", "divide", "long", "reduce", "round_half_away",
    "unicode", "xrange",
]  # fmt: skip

basestring = str
long = int
unicode = str
xrange = range


# Python 2's `/`.
def divide(a: Any, b: Any, in_place: bool = False) -> Any:
    if isinstance(a, numbers.Integral) and isinstance(b, numbers.Integral):
        return int(a) // int(b)
    if in_place:
        a /= b
        return a
    return a / b


# Python 2's `round`.
def round_half_away(number: Any, ndigits: int = 0) -> float:
    step = decimal.Decimal(1).scaleb(-ndigits)
    return float(decimal.Decimal(float(number)).quantize(step, decimal.ROUND_HALF_UP))


# A configuration whose fields are both attributes and items.
class DictNamespace(dict):
    def __getattr__(self, name: str) -> Any:
        return self[name] if name in self else object.__getattribute__(self, name)

    __setattr__ = dict.__setitem__


# A framework's base class. Whatever is then asked of it fails.
class PlainModule(nn.Module):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()


class LegacyCall(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, function: Any, *inputs: Any) -> Any:
        ctx.function = function
        function.needs_input_grad = ctx.needs_input_grad[1:]
        return function.forward(*inputs)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        results = ctx.function.backward(*gradients)
        return (None, *results) if isinstance(results, tuple) else (None, results)


# `torch.autograd.Function` as it was when its instances were called.
class LegacyFunction:
    def __call__(self, *inputs: Any) -> Any:
        if torch.is_grad_enabled():
            return LegacyCall.apply(self, *inputs)
        self.needs_input_grad = (False,) * len(inputs)
        return self.forward(*inputs)

    def forward(self, *inputs: Any) -> Any:
        raise NotImplementedError

    def save_for_backward(self, *tensors: Any) -> None:
        self.saved_tensors = tensors
