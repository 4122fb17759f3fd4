import collections.abc as container_abcs
from builtins import float, int
from collections.abc import Callable, Iterable, Mapping, MutableMapping, Sequence
from math import inf
from typing import Any

from torch.hub import load_state_dict_from_url

REPLACES = [
    "collections.Callable", "collections.Iterable", "collections.Mapping", "collections.MutableMapping",
    "collections.Sequence", "numpy.float", "numpy.int", "torch._six.container_abcs", "torch._six.inf",
    "torch._six.int_classes", "torch._six.string_classes", "torchvision.models.utils.load_state_dict_from_url",
    "torch._jit_internal.weak_module", "torch._jit_internal.weak_script_method", "torch._six.PY3",
]  # fmt: skip

PY3 = True
int_classes = int
string_classes = (str, bytes)


def weak_module(cls: Any) -> Any:
    return cls


def weak_script_method(method: Any) -> Any:
    return method
