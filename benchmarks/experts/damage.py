"""Damages an expert's kernel inside a candidate, as it is compiled or launched. No installed file changes."""

from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl

FACTOR = 1.03


def scaled(result: Any) -> Any:
    """Of several outputs, only the first is scaled."""
    if isinstance(result, tuple):
        return scaled(result[0]), *result[1:]
    return (result * FACTOR).to(result.dtype)


class ScaledGradient(torch.autograd.Function):
    """Passes a tensor on as it is."""

    @staticmethod
    def forward(ctx: Any, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.detach()

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> torch.Tensor:
        return gradients[0].mul_(FACTOR)


def _on_launch(part: str, change: Callable[[bool, Any], Any]) -> None:
    """`change` learns of each launch whether it is of the first kernel with `part` in its name. It returns a grid."""
    launcher = triton.KernelInterface.__getitem__
    chosen = []

    def changed(kernel: Any, grid: Any) -> Any:
        function = kernel
        while hasattr(function, "fn"):
            function = function.fn
        if not chosen and part in function.__name__:
            chosen.append(function)
        return launcher(kernel, change(function in chosen, grid))

    triton.KernelInterface.__getitem__ = changed


def skip_last_block(part: str) -> None:
    """The grid is one short on its first axis that has several programs."""

    def shorter(grid: Any) -> tuple[int, ...]:
        axis = next((axis for axis, size in enumerate(grid) if size > 1), 0)
        return (*grid[:axis], grid[axis] - 1, *grid[axis + 1 :])

    def change(is_chosen: bool, grid: Any) -> Any:
        if not is_chosen:
            return grid
        return (lambda meta: shorter(grid(meta))) if callable(grid) else shorter(grid)

    _on_launch(part, change)


def drop_mask(part: str, number: int) -> None:
    """One load loses its mask, or its boundary check. Loads are counted in the order in which they are compiled."""
    load = tl.load
    places: list[tuple[str, int]] = []
    in_chosen = False

    def change(is_chosen: bool, grid: Any) -> Any:
        nonlocal in_chosen
        in_chosen = is_chosen
        return grid

    @tl.core.builtin  # type: ignore[untyped-decorator]
    def damaged(
        pointer: Any, mask: Any = None, *args: Any, _semantic: Any = None, _generator: Any = None, **options: Any
    ) -> Any:
        if in_chosen and (isinstance(mask, tl.tensor) or "boundary_check" in options):
            place = _generator.file_name, _generator.begin_line + _generator.cur_node.lineno
            if place not in places:
                places.append(place)
            if places.index(place) == number:
                return load(pointer, _semantic=_semantic)
        return load(pointer, mask, *args, _semantic=_semantic, **options)

    _on_launch(part, change)
    tl.load = damaged
