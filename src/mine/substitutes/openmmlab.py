import functools
import logging
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import nn
from torch.nn import Conv2d, Conv3d, ConvTranspose2d, Linear, MaxPool2d, SyncBatchNorm
from torch.nn.init import trunc_normal_
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.modules.instancenorm import _InstanceNorm
from torch.nn.modules.utils import _pair as to_2tuple
from torch.nn.modules.utils import _triple as to_3tuple

MODULES = ["mmcv", "mmengine"]
__all__ = [
    "BaseModel", "BaseModule", "Conv2d", "Conv3d", "ConvModule", "ConvTranspose2d", "DepthwiseSeparableConvModule",
    "DropPath", "FFN", "Linear", "MMLogger", "MODELS", "MaxPool2d", "ModuleList", "Registry", "Scale", "Sequential",
    "SyncBatchNorm", "_BatchNorm", "_InstanceNorm", "auto_fp16", "bias_init_with_prob", "build_activation_layer",
    "build_conv_layer", "build_dropout", "build_from_cfg", "build_norm_layer", "constant_init", "force_fp32",
    "get_dist_info", "get_logger", "is_list_of", "is_seq_of", "is_str", "is_tuple_of", "kaiming_init", "normal_init",
    "print_log", "to_2tuple", "to_3tuple", "trunc_normal_", "trunc_normal_init", "uniform_init", "xavier_init",
]  # fmt: skip
KEYS = [
    "Conv", "Conv1d", "Conv2d", "Conv3d", "BN", "BN1d", "BN2d", "BN3d", "SyncBN", "GN", "LN", "IN", "ReLU", "LeakyReLU",
    "PReLU", "ReLU6", "ELU", "Sigmoid", "Tanh", "GELU", "SiLU", "DropPath", "Dropout",
]  # fmt: skip


class BaseModule(nn.Module):
    def __init__(self, init_cfg: Any = None) -> None:
        super().__init__()
        self.init_cfg = init_cfg

    def init_weights(self) -> None:
        if self.init_cfg:
            raise ModuleNotFoundError("init_cfg needs mmengine", name="mmengine")
        for child in self.children():
            if hasattr(child, "init_weights"):
                child.init_weights()


# Only a training or test loop applies the preprocessor. A class that reads `self.data_preprocessor` fails.
class BaseModel(BaseModule):
    def __init__(self, data_preprocessor: Any = None, init_cfg: Any = None) -> None:
        super().__init__(init_cfg)


class Sequential(BaseModule, nn.Sequential):
    def __init__(self, *layers: Any, init_cfg: Any = None) -> None:
        nn.Sequential.__init__(self, *layers)
        self.init_cfg = init_cfg


class ModuleList(BaseModule, nn.ModuleList):
    def __init__(self, modules: Iterable[nn.Module] | None = None, init_cfg: Any = None) -> None:
        nn.ModuleList.__init__(self, modules)
        self.init_cfg = init_cfg


# The framework's decorators cast only in a model that has `fp16_enabled`.
def without_fp16(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(self: nn.Module, *args: Any, **kwargs: Any) -> Any:
        assert not getattr(self, "fp16_enabled", False)
        return method(self, *args, **kwargs)

    return call


def auto_fp16(apply_to: Any = None, out_fp32: bool = False) -> Callable[[Any], Any]:
    return without_fp16


def force_fp32(apply_to: Any = None, out_fp16: bool = False) -> Callable[[Any], Any]:
    return without_fp16


def get_logger(name: str, *args: Any, **kwargs: Any) -> logging.Logger:
    return logging.getLogger(name)


class MMLogger(logging.Logger):
    @staticmethod
    def get_current_instance() -> logging.Logger:
        return logging.getLogger("mmengine")


def print_log(msg: Any, logger: Any = None, level: int = logging.INFO) -> None:
    logging.getLogger("mmengine").log(level, msg)


def get_dist_info() -> tuple[int, int]:
    if torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return 0, 1


def is_str(x: Any) -> bool:
    return isinstance(x, str)


def is_seq_of(seq: Any, expected_type: Any, seq_type: type | None = None) -> bool:
    return isinstance(seq, seq_type or Sequence) and all(isinstance(item, expected_type) for item in seq)


def is_list_of(seq: Any, expected_type: Any) -> bool:
    return is_seq_of(seq, expected_type, list)


def is_tuple_of(seq: Any, expected_type: Any) -> bool:
    return is_seq_of(seq, expected_type, tuple)


def build_from_cfg(cfg: dict, registry: Any, default_args: dict | None = None) -> Any:
    arguments = {**(default_args or {}), **cfg}
    kind = arguments.pop("type")
    return (registry.module_dict[kind] if isinstance(kind, str) else kind)(**arguments)


class Registry:
    def __init__(self, name: str, *, parent: Any = None, scope: Any = None, locations: Any = None) -> None:
        self.name = name
        self.module_dict = {}

    def register_module(self, name: Any = None, force: bool = False, module: Any = None) -> Any:
        def enter(kind: Any) -> Any:
            for key in [name] if isinstance(name, str) else name or [kind.__name__]:
                self.module_dict[key] = kind
            return kind

        if isinstance(name, type):
            name, module = None, name
        return enter if module is None else enter(module)

    def get(self, key: str) -> Any:
        return self.module_dict[key]

    def build(self, cfg: Any, default_args: dict | None = None) -> Any:
        if isinstance(cfg, list):
            return nn.Sequential(*[build_from_cfg(item, self, default_args) for item in cfg])
        return build_from_cfg(cfg, self, default_args)


MODELS = Registry("model")


def init_layer(module: nn.Module, bias: float, fill: Callable[..., Any], *args: Any) -> None:
    if getattr(module, "weight", None) is not None:
        fill(module.weight, *args)
    if getattr(module, "bias", None) is not None:
        nn.init.constant_(module.bias, bias)


def constant_init(module: nn.Module, val: float, bias: float = 0) -> None:
    init_layer(module, bias, nn.init.constant_, val)


def normal_init(module: nn.Module, mean: float = 0, std: float = 1, bias: float = 0) -> None:
    init_layer(module, bias, nn.init.normal_, mean, std)


def trunc_normal_init(
    module: nn.Module, mean: float = 0, std: float = 1, a: float = -2, b: float = 2, bias: float = 0
) -> None:
    init_layer(module, bias, trunc_normal_, mean, std, a, b)


def uniform_init(module: nn.Module, a: float = 0, b: float = 1, bias: float = 0) -> None:
    init_layer(module, bias, nn.init.uniform_, a, b)


def xavier_init(module: nn.Module, gain: float = 1, bias: float = 0, distribution: str = "normal") -> None:
    fill = {"normal": nn.init.xavier_normal_, "uniform": nn.init.xavier_uniform_}[distribution]
    init_layer(module, bias, fill, gain)


def kaiming_init(
    module: nn.Module,
    a: float = 0,
    mode: str = "fan_out",
    nonlinearity: str = "relu",
    bias: float = 0,
    distribution: str = "normal",
) -> None:
    fill = {"normal": nn.init.kaiming_normal_, "uniform": nn.init.kaiming_uniform_}[distribution]
    init_layer(module, bias, fill, a, mode, nonlinearity)


def bias_init_with_prob(prior_prob: float) -> float:
    return -math.log((1 - prior_prob) / prior_prob)


def build_conv_layer(cfg: dict | None, *args: Any, **kwargs: Any) -> nn.Module:
    options = dict({"type": "Conv2d"} if cfg is None else cfg)
    kinds = {"Conv": nn.Conv2d, "Conv1d": nn.Conv1d, "Conv2d": nn.Conv2d, "Conv3d": nn.Conv3d}
    return kinds[options.pop("type")](*args, **kwargs, **options)


def build_norm_layer(cfg: dict, num_features: int, postfix: int | str = "") -> tuple[str, nn.Module]:
    options = {"eps": 1e-5, **cfg}
    name, kind = {
        "BN": ("bn", nn.BatchNorm2d),
        "BN1d": ("bn", nn.BatchNorm1d),
        "BN2d": ("bn", nn.BatchNorm2d),
        "BN3d": ("bn", nn.BatchNorm3d),
        "SyncBN": ("bn", nn.SyncBatchNorm),
        "GN": ("gn", nn.GroupNorm),
        "LN": ("ln", nn.LayerNorm),
        "IN": ("in", nn.InstanceNorm2d),
    }[options.pop("type")]
    requires_grad = options.pop("requires_grad", True)
    layer = kind(num_channels=num_features, **options) if name == "gn" else kind(num_features, **options)
    return f"{name}{postfix}", layer.requires_grad_(requires_grad)


def build_activation_layer(cfg: dict) -> nn.Module:
    options = dict(cfg)
    kinds = (nn.ReLU, nn.LeakyReLU, nn.PReLU, nn.ReLU6, nn.ELU, nn.Sigmoid, nn.Tanh, nn.GELU, nn.SiLU)
    return {kind.__name__: kind for kind in kinds}[options.pop("type")](**options)


class ConvModule(nn.Module):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        bias: bool | str = "auto",
        conv_cfg: dict | None = None,
        norm_cfg: dict | None = None,
        act_cfg: dict | None = {"type": "ReLU"},
        inplace: bool = True,
        *,
        order: tuple[str, str, str] = ("conv", "norm", "act"),
    ) -> None:
        super().__init__()
        assert isinstance(order, tuple) and sorted(order) == ["act", "conv", "norm"]
        self.conv_cfg, self.norm_cfg, self.act_cfg, self.order = conv_cfg, norm_cfg, act_cfg, order
        self.with_norm, self.with_activation = norm_cfg is not None, act_cfg is not None
        self.with_bias = not self.with_norm if bias == "auto" else bias
        self.conv = build_conv_layer(
            conv_cfg, in_channels, out_channels, kernel_size, stride, padding, dilation, groups, self.with_bias
        )
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size, self.stride = self.conv.kernel_size, self.conv.stride
        self.padding, self.dilation = padding, self.conv.dilation
        norm_follows = order.index("norm") > order.index("conv")
        self.norm_name, norm = (
            build_norm_layer(norm_cfg, out_channels if norm_follows else in_channels) if norm_cfg else (None, None)
        )
        if norm is not None:
            self.add_module(self.norm_name, norm)
        if act_cfg:
            self.activate = build_activation_layer(act_cfg)
            if hasattr(self.activate, "inplace"):
                self.activate.inplace = act_cfg.get("inplace", inplace)
        self.init_weights()

    @property
    def norm(self) -> nn.Module | None:
        return getattr(self, self.norm_name) if self.norm_name else None

    def init_weights(self) -> None:
        if self.with_activation and self.act_cfg["type"] == "LeakyReLU":
            kaiming_init(self.conv, self.act_cfg.get("negative_slope", 0.01), nonlinearity="leaky_relu")
        else:
            kaiming_init(self.conv)
        if self.with_norm:
            constant_init(self.norm, 1)

    def forward(self, x: torch.Tensor, activate: bool = True, norm: bool = True) -> torch.Tensor:
        layers = {
            "conv": self.conv,
            "norm": self.norm if norm and self.with_norm else None,
            "act": self.activate if activate and self.with_activation else None,
        }
        for name in self.order:
            x = x if layers[name] is None else layers[name](x)
        return x


class DepthwiseSeparableConvModule(nn.Module):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        norm_cfg: dict | None = None,
        act_cfg: dict | None = {"type": "ReLU"},
        dw_norm_cfg: Any = "default",
        dw_act_cfg: Any = "default",
        pw_norm_cfg: Any = "default",
        pw_act_cfg: Any = "default",
        **kwargs: Any,
    ) -> None:
        super().__init__()

        def options(own_norm: Any, own_act: Any) -> dict:
            return {
                "norm_cfg": norm_cfg if own_norm == "default" else own_norm,
                "act_cfg": act_cfg if own_act == "default" else own_act,
                **kwargs,
            }

        window = (kernel_size, stride, padding, dilation)
        self.depthwise_conv = ConvModule(
            in_channels, in_channels, *window, in_channels, **options(dw_norm_cfg, dw_act_cfg)
        )
        self.pointwise_conv = ConvModule(in_channels, out_channels, 1, **options(pw_norm_cfg, pw_act_cfg))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.pointwise_conv(self.depthwise_conv(x))


class Scale(nn.Module):
    def __init__(self, scale: float = 1.0) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.tensor(float(scale)))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x * self.scale


class DropPath(nn.Module):
    def __init__(self, drop_prob: float = 0.1) -> None:
        super().__init__()
        self.drop_prob = drop_prob

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if not self.training or self.drop_prob == 0:
            return x
        noise = torch.rand([x.shape[0]] + [1] * (x.ndim - 1), dtype=x.dtype, device=x.device)
        return x / (1 - self.drop_prob) * (noise + (1 - self.drop_prob)).floor()


def build_dropout(cfg: dict) -> nn.Module:
    options = dict(cfg)
    kinds = {"DropPath": DropPath, "Dropout": lambda drop_prob=0.5: nn.Dropout(drop_prob)}
    return kinds[options.pop("type")](**options)


class FFN(BaseModule):
    def __init__(
        self,
        embed_dims: int = 256,
        feedforward_channels: int = 1024,
        num_fcs: int = 2,
        act_cfg: dict = {"type": "ReLU", "inplace": True},
        ffn_drop: float = 0.0,
        dropout_layer: dict | None = None,
        add_identity: bool = True,
        init_cfg: Any = None,
    ) -> None:
        super().__init__(init_cfg)
        assert num_fcs >= 2
        self.embed_dims, self.feedforward_channels, self.add_identity = embed_dims, feedforward_channels, add_identity
        hidden = [
            nn.Sequential(nn.Linear(width, feedforward_channels), build_activation_layer(act_cfg), nn.Dropout(ffn_drop))
            for width in [embed_dims] + [feedforward_channels] * (num_fcs - 2)
        ]
        self.layers = nn.Sequential(*hidden, nn.Linear(feedforward_channels, embed_dims), nn.Dropout(ffn_drop))
        self.dropout_layer = build_dropout(dropout_layer) if dropout_layer else nn.Identity()

    def forward(self, x: torch.Tensor, identity: torch.Tensor | None = None) -> torch.Tensor:
        out = self.dropout_layer(self.layers(x))
        return (x if identity is None else identity) + out if self.add_identity else out
