from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import nn
from torch.nn.init import trunc_normal_

MODULES = [
    "timm.data", "timm.layers", "timm.models.layers", "timm.models.swin_transformer", "timm.models.vision_transformer",
]  # fmt: skip
__all__ = [
    "IMAGENET_DEFAULT_MEAN", "IMAGENET_DEFAULT_STD", "DropPath", "Mlp", "drop_path", "make_divisible", "to_2tuple",
    "to_3tuple", "to_4tuple", "to_ntuple", "trunc_normal_",
]  # fmt: skip

IMAGENET_DEFAULT_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEFAULT_STD = (0.229, 0.224, 0.225)


def to_ntuple(count: int) -> Callable[[Any], tuple]:
    return lambda x: tuple(x) if isinstance(x, Iterable) and not isinstance(x, str) else (x,) * count


def to_2tuple(x: Any) -> tuple:
    return to_ntuple(2)(x)


def to_3tuple(x: Any) -> tuple:
    return to_ntuple(3)(x)


def to_4tuple(x: Any) -> tuple:
    return to_ntuple(4)(x)


def make_divisible(v: float, divisor: int = 8, min_value: int | None = None, round_limit: float = 0.9) -> int:
    nearest = max(min_value or divisor, int(v + divisor / 2) // divisor * divisor)
    return nearest + divisor if nearest < round_limit * v else nearest


def drop_path(
    x: torch.Tensor, drop_prob: float = 0.0, training: bool = False, scale_by_keep: bool = True
) -> torch.Tensor:
    if not training or drop_prob == 0:
        return x
    kept = x.new_empty([x.shape[0]] + [1] * (x.ndim - 1)).bernoulli_(1 - drop_prob)
    return x * (kept / (1 - drop_prob) if scale_by_keep and drop_prob < 1 else kept)


class DropPath(nn.Module):
    def __init__(self, drop_prob: float = 0.0, scale_by_keep: bool = True) -> None:
        super().__init__()
        self.drop_prob = drop_prob
        self.scale_by_keep = scale_by_keep

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return drop_path(x, self.drop_prob, self.training, self.scale_by_keep)


class Mlp(nn.Module):
    def __init__(
        self,
        in_features: int,
        hidden_features: int | None = None,
        out_features: int | None = None,
        act_layer: Callable[[], nn.Module] = nn.GELU,
        *,
        bias: bool | tuple[bool, bool] = True,
        drop: float | tuple[float, float] = 0.0,
    ) -> None:
        super().__init__()
        hidden_features = hidden_features or in_features
        self.fc1 = nn.Linear(in_features, hidden_features, bias=to_2tuple(bias)[0])
        self.act = act_layer()
        self.drop1 = nn.Dropout(to_2tuple(drop)[0])
        self.fc2 = nn.Linear(hidden_features, out_features or in_features, bias=to_2tuple(bias)[1])
        self.drop2 = nn.Dropout(to_2tuple(drop)[1])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.drop2(self.fc2(self.drop1(self.act(self.fc1(x)))))
