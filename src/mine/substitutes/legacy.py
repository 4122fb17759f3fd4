import collections.abc as container_abcs
import inspect
import math
from builtins import complex, float, int, object, str
from collections import defaultdict, namedtuple
from collections.abc import Callable, Iterable, Mapping, MutableMapping, Sequence
from math import gcd, inf
from math import inf as Inf
from math import inf as Infinity
from math import inf as infty
from math import nan as NAN
from math import nan as NaN
from typing import Any

import torch
from numpy import all as alltrue
from numpy import any as sometrue
from numpy import asmatrix as mat
from numpy import complex128 as cfloat
from numpy import complex128 as complex_
from numpy import cumprod as cumproduct
from numpy import float64 as float_
from numpy import prod as product
from numpy import round as round_
from numpy import trapezoid as trapz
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
    "fractions.gcd", "inspect.getargspec", "numpy.Inf", "numpy.NaN", "numpy.alltrue", "numpy.complex", "numpy.float_",
    "numpy.math", "numpy.product", "torch.irfft", "torch.rfft", "numpy.Infinity", "numpy.infty", "numpy.NAN",
    "numpy.NINF", "numpy.PINF", "numpy.sometrue", "numpy.mat", "numpy.cfloat", "numpy.complex_", "numpy.cumproduct",
    "numpy.round_", "numpy.trapz",
]  # fmt: skip

PY3 = True
NINF = -inf
PINF = inf
int_classes = int
string_classes = (str, bytes)
model_urls: dict[str, str] = defaultdict(str)
ArgSpec = namedtuple("ArgSpec", "args varargs keywords defaults")


def getargspec(function: Any) -> Any:
    return ArgSpec(*inspect.getfullargspec(function)[:4])


def rfft(input: Any, signal_ndim: int, normalized: bool = False, onesided: bool = True) -> Any:
    transform = torch.fft.rfftn if onesided else torch.fft.fftn
    spectrum = transform(input, dim=tuple(range(-signal_ndim, 0)), norm="ortho" if normalized else None)
    return torch.view_as_real(spectrum)


def irfft(input: Any, signal_ndim: int, normalized: bool = False, onesided: bool = True, signal_sizes: Any = None) -> Any:
    spectrum = torch.view_as_complex(input.contiguous())
    *leading, last = spectrum.shape[-signal_ndim:]
    sizes = signal_sizes or (*leading, 2 * last - 1 if onesided else last)
    return torch.fft.irfftn(spectrum, sizes, tuple(range(-signal_ndim, 0)), "ortho" if normalized else None)


def asscalar(array: Any) -> Any:
    return array.item()


def _assert_no_grad(tensor: Any) -> None:
    assert not tensor.requires_grad


def weak_module(cls: Any) -> Any:
    return cls


def weak_script_method(method: Any) -> Any:
    return method
