import collections.abc as container_abcs
from builtins import float, int, object, str
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, MutableMapping, Sequence
from math import inf
from typing import Any

from scipy.signal.windows import blackman, blackmanharris, gaussian, hamming, hann, kaiser
from torch.hub import load_state_dict_from_url
from torchvision.models.vgg import cfgs as cfg

REPLACES = [
    "collections.Callable", "collections.Iterable", "collections.Mapping", "collections.MutableMapping",
    "collections.Sequence", "numpy.float", "numpy.int", "torch._six.container_abcs", "torch._six.inf",
    "torch._six.int_classes", "torch._six.string_classes", "torchvision.models.utils.load_state_dict_from_url",
    "torch._jit_internal.weak_module", "torch._jit_internal.weak_script_method", "torch._six.PY3",
    "numpy.asscalar", "numpy.object", "numpy.str", "scipy.signal.blackman", "scipy.signal.blackmanharris",
    "scipy.signal.gaussian", "scipy.signal.hamming", "scipy.signal.hann", "scipy.signal.kaiser",
    "torch.nn.modules.loss._assert_no_grad", "torchvision.models.alexnet.model_urls",
    "torchvision.models.densenet.model_urls", "torchvision.models.inception.model_urls",
    "torchvision.models.resnet.model_urls", "torchvision.models.vgg.model_urls", "torchvision.models.vgg.cfg",
]  # fmt: skip

PY3 = True
int_classes = int
string_classes = (str, bytes)
model_urls: dict[str, str] = defaultdict(str)


def asscalar(array: Any) -> Any:
    return array.item()


def _assert_no_grad(tensor: Any) -> None:
    assert not tensor.requires_grad


def weak_module(cls: Any) -> Any:
    return cls


def weak_script_method(method: Any) -> Any:
    return method
