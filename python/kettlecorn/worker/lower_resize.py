"""Gives a task's inputs other shapes. The task that src/inductor writes for a pair's second shape imports this."""

import functools
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import torch

from kettlecorn.worker.lower_values import describe, with_own_tensors


def _draw(get_inputs: Callable[[], Any]) -> tuple[list[Any], list[torch.Tensor]]:
    given = get_inputs()
    inputs = with_own_tensors([given] if isinstance(given, torch.Tensor) else list(given))
    tensors: list[torch.Tensor] = []
    describe(inputs, tensors, ModuleType("task"))
    return inputs, tensors


def _with_shape(draw: Callable[[], torch.Tensor], shape: Sequence[int], axis: int = 0) -> torch.Tensor:
    """Grows by further draws: a repeated row would hide a kernel that reads the wrong one."""
    if axis == len(shape):
        return draw()
    parts = [_with_shape(draw, shape, axis + 1)]
    while sum(part.shape[axis] for part in parts) < shape[axis]:
        parts.append(_with_shape(draw, shape, axis + 1))
    return torch.cat(parts, axis).narrow(axis, 0, shape[axis]).clone(memory_format=torch.contiguous_format)


def resized(get_inputs: Callable[[], Any], shapes: Sequence[Sequence[int]]) -> Callable[[], list[Any]]:
    """`get_inputs` with one of `shapes` for each of its tensors."""

    def get_resized_inputs() -> list[Any]:
        inputs, tensors = _draw(get_inputs)
        for i, (tensor, shape) in enumerate(zip(tensors, shapes, strict=True)):
            if list(tensor.shape) != list(shape):
                tensor.data = _with_shape(functools.partial(lambda i: _draw(get_inputs)[1][i], i), shape)
        return inputs

    return get_resized_inputs
