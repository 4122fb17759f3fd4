"""Runs a reference as another honest implementation might, to learn how far rounding alone moves its outputs."""

from typing import Any

import torch

from kettlecorn.private_torch.dispatch import Operator, OperatorMode, tensors_in
from kettlecorn.worker.judge.instruments import on_host_if_small

SIXTEEN_BITS = (torch.bfloat16, torch.float16)
_TF32_MASK = -(1 << 13)
_TF32_STEP = 2.0**-10
_SEEDS_OF_A_DRAW = 1 << 20
DIVISION_ERROR = 2.0**-22


def _uniform(like: torch.Tensor, seed: int = 1) -> torch.Tensor:
    # A generator of its own leaves the numbers that `forward` draws as they were.
    return torch.empty_like(like).uniform_(generator=torch.Generator(like.device).manual_seed(seed))


def jitter(tensor: torch.Tensor, zeros_by: float = 1e-6, steps: float = 4, draw: int = 0) -> torch.Tensor:
    """Moves each element by a rounding error or two, within its domain, and lifts a tensor of zeros."""
    if not tensor.is_floating_point() or tensor.numel() == 0 or tensor.element_size() == 1:
        return tensor
    if not on_host_if_small(tensor).any():
        return _uniform(tensor, 1 + draw).mul_(zeros_by)
    most = steps * torch.finfo(tensor.dtype).eps
    # In 16 bits, errors of one sign would add up to a bias of several percent, which a candidate would be allowed too.
    if tensor.dtype in SIXTEEN_BITS and (low := tensor.min()) < (high := tensor.max()):
        return _with_error(tensor.float(), most, 1 + draw).to(tensor.dtype).clamp_(low, high)
    return _uniform(tensor, 1 + draw).mul_(-most).add_(1).mul_(tensor)


def _with_error(tensor: torch.Tensor, most: float, seed: int) -> torch.Tensor:
    return _uniform(tensor, seed).sub_(0.5).mul_(2 * most).add_(1).mul_(tensor)


def widened(tensor: torch.Tensor) -> torch.Tensor:
    """A copy, in float32 if the tensor has 16 bits."""
    return tensor.to(torch.float32 if tensor.dtype in SIXTEEN_BITS else tensor.dtype, copy=True)


def _is_matrix(value: Any) -> bool:
    is_float32 = isinstance(value, torch.Tensor) and value.dtype == torch.float32
    return is_float32 and value.layout == torch.strided and value.dim() > 1


class Rounding(OperatorMode):
    """Runs the named products in another order, and perhaps in TF32.

    Operands are truncated, as Triton's are. In each `draw` after the first they get random errors of that size instead,
    as from another order of operations, or a library that rounds.
    """

    def __init__(self, products: list[str], tf32: bool, steps: float = 4, draw: int = 0) -> None:
        super().__init__()
        self._products = set(products)
        self._tf32 = tf32
        self._steps = steps
        self._draw = draw
        self._seed = draw * _SEEDS_OF_A_DRAW

    def _truncated(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._truncated(item) for item in value]
        if not _is_matrix(value):
            return value
        if self._draw == 0:
            return (value.view(torch.int32) & _TF32_MASK).view(torch.float32)
        self._seed += 1
        return _with_error(value, _TF32_STEP, self._seed)

    def handle(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if operator.name not in self._products or operator.written:
            return operator.run(*args, **kwargs)
        result = operator.run(*(map(self._truncated, args) if self._tf32 else args), **kwargs)
        for tensor in tensors_in(result)[:1]:
            tensor.copy_(jitter(tensor, zeros_by=0, steps=self._steps, draw=self._draw))
        return result


class Widened(OperatorMode):
    """Runs a 16-bit reference as a fused kernel would: in float32, but for the operands of the named products.

    Those get an error of the size of `roundoff` that is drawn at random. Really rounded, they would repeat the
    reference's own errors, and the two runs would agree better than two honest implementations need to.

    Quotients are off by `division_error`. A GPU's are approximate, which decides how exactly 63.5 is rounded.
    """

    def __init__(self, products: list[str], roundoff: float, division_error: float, draw: int = 0) -> None:
        super().__init__()
        self._products = set(products)
        self._roundoff = roundoff
        self._division_error = division_error
        self._seed = draw * _SEEDS_OF_A_DRAW
        self._quotients = 0

    def _wide(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self._wide(item) for item in value]
        if isinstance(value, torch.Tensor):
            return value.float() if value.dtype in SIXTEEN_BITS else value
        return torch.float32 if isinstance(value, torch.dtype) and value in SIXTEEN_BITS else value

    def _operand(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._operand(item) for item in value]
        if not self._roundoff or not _is_matrix(value):
            return value
        self._seed += 1
        return _with_error(value, self._roundoff, self._seed)

    def handle(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if operator.is_view or operator.written:
            return operator.run(*args, **kwargs)
        given = self._wide(args)
        kwargs = {name: self._wide(value) for name, value in kwargs.items()}
        if operator.name in self._products:
            return operator.run(*self._operand(given), **kwargs)
        if operator.name == "topk" or (operator.name == "sort" and not kwargs.get("stable")):
            return _with_ties_reversed(operator, given, kwargs)
        result = operator.run(*given, **kwargs)
        is_quotient = operator.name in ("div", "reciprocal") and not kwargs.get("rounding_mode")
        if not is_quotient or not result.is_floating_point():
            return result
        self._quotients += 1  # an error of one size would cancel in `x / (peak / 127)`
        return result.mul_(1 + self._division_error * (1 + 2 * (self._quotients % 2)))


def _with_ties_reversed(operator: Operator, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """`topk` and `sort` may give equal values in any order."""
    tensor, *rest = args
    place = 1 if operator.name == "topk" else 0
    axis = rest[place] if len(rest) > place else kwargs.get("dim", -1)
    values, indices = operator.run(tensor.flip(axis), *rest, **kwargs)
    return values, tensor.shape[axis] - 1 - indices
