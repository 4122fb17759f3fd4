from collections.abc import Sequence
from typing import Any

from torch import nn

MODULES = ["apex"]
__all__ = ["FusedLayerNorm", "float_function", "half_function"]


class FusedLayerNorm(nn.LayerNorm):
    def __init__(
        self, normalized_shape: int | Sequence[int], eps: float = 1e-5, elementwise_affine: bool = True
    ) -> None:
        super().__init__(normalized_shape, eps, elementwise_affine)


# These cast only after `amp.initialize`, which a task never calls.
def float_function(function: Any) -> Any:
    return function


def half_function(function: Any) -> Any:
    return function
