"""The private names of torch and triton that the judge relies on."""

import subprocess
import sys

import torch

from kettlecorn.private_torch import dispatch


class Recorder(dispatch.OperatorMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def handle(self, operator, args, kwargs):
        self.seen.append((operator.name, operator.is_view, operator.written))
        return operator.run(*args, **kwargs)


def test_composite_operators_are_opened_up_even_in_inference_mode():
    x = torch.ones(2, 2)
    with torch.inference_mode(), Recorder() as recorder:
        torch.nn.functional.linear(x, x).add_(1)
        with dispatch.unobserved():
            x.sin()
    assert recorder.seen == [("t", True, ()), ("mm", False, ()), ("add_", False, ((0, "self"),))]


def test_a_storage_keeps_one_python_object():
    x = torch.ones(4)
    assert id(x.untyped_storage()) == id(x[1:].untyped_storage())


LEGACY = """
import torch
from kettlecorn.private_torch import legacy
from kettlecorn.private_triton import compiling
legacy.restore(emulated=True)
from torch._inductor.runtime.triton_heuristics import grid, split_scan_grid
from torch._inductor.select_algorithm import extern_kernels
assert grid(100)({"XBLOCK": 32}) == (4, 1, 1)
assert grid(5, 100)({"XBLOCK": 32, "YBLOCK": 2}) == (4, 3, 1)
assert grid(70000, 1)({"XBLOCK": 1, "YBLOCK": 1}) == (1, 35000, 2)
assert split_scan_grid(3, 100)({"RBLOCK": 64}) == (2, 3, 1)
x = torch.ones(1, 1, 3, 3)
options = dict(stride=(1, 1), padding=(0, 0), dilation=(1, 1), transposed=False, output_padding=(0, 0), groups=1)
assert extern_kernels.convolution(x, x, bias=None, **options).item() == 9
assert torch._C._dynamo.guards._empty_strided_cpu((2, 3), (1, 2), torch.int8).stride() == (1, 2)
compiling.warm_up_gpu()
assert not torch.cuda.is_initialized()
"""


def test_the_helpers_of_torch_2_5_are_restored(kettlecorn):
    result = subprocess.run([sys.executable, "-c", LEGACY], env=kettlecorn.environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
