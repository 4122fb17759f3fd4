"""Which values pass, which inputs show a fault, and what is said of it. Candidates are PyTorch, to be quick."""

import functools
import json

import pytest

MODULE = """import torch
import torch.nn.functional as F
from torch import nn
class {name}(nn.Module):
    def __init__(self):
        super().__init__()
        {init}
    def forward(self, x, y=None):
        {forward}
"""


def case(reference, forward, reason, part="", inputs="torch.randn(24, 100)", init="pass", sizes=""):
    functions = f"{sizes}\ndef get_inputs():\n    return [{inputs}]\ndef get_init_inputs():\n    return []\n"
    task = MODULE.format(name="Model", init=init, forward=reference) + functions
    return task, MODULE.format(name="ModelNew", init=init, forward=forward), reason, part


def wrong_sine(forward, part):
    return case("return x.sin()", forward, "values", part)


TWO = "torch.randn(24, 100), torch.randn(24, 100)"
LAYER = "self.layer = nn.Linear(100, 40)"
LABELS = "torch.randn(64, 20), torch.randint(8, (64,))"
UNEVEN = "torch.randn(4, 6, 50) * torch.tensor([1, 1, 1, 1, 1e-3, 1]).view(6, 1)"
LONG = {"inputs": "torch.rand(batch_size, dim)", "sizes": "batch_size = 2048\ndim = 65536"}
WIDE = {"inputs": "torch.randn(rows, dim)", "sizes": "rows = 2**17\ndim = 2**12"}

FP32 = {
    "steady bias": case("return x.sin()", "return x.sin() * 1.012", "values", "steady bias"),
    "noise": case(
        "return x.sign() * 3", "return x.sign() * 3 * (1 + (x * 999).sin().sign() * 0.015)", "values", "whole"
    ),
    "mean with a spread": case(
        "return x / x.var(1, keepdim=True).add(1).sqrt()",
        "return x / (x.var(1, keepdim=True) + x.mean(1, keepdim=True).square().clamp(2, 200) / 200 + 0.99).sqrt()",
        "values",
        "mean far above zero",
    ),
    "pads a maximum with zeros": case("return x.amax(1)", "return F.pad(x, (0, 28)).amax(1)", "values", "below zero"),
    "neighbours": case(
        "return x.topk(3).values",
        "return x.view(2, -1, 4).amax(2).topk(3).values",
        "values",
        "rise along",
        inputs="torch.randn(2, 20000)",
    ),
    "capacity": case(
        "return x.new_zeros(8, 20).index_add(0, y, x)",
        "x = x * (F.one_hot(y, 8).cumsum(0).gather(1, y[:, None]) <= 24); return x.new_zeros(8, 20).index_add(0, y, x)",
        "values",
        "mostly have one value",
        inputs=LABELS,
    ),
    "capacity, with labels cast from floats": case(
        "return x * F.one_hot(y, 8).cumsum(0).gather(1, y[:, None])",
        "return x * F.one_hot(y, 8).cumsum(0).gather(1, y[:, None]).clamp(max=24)",
        "values",
        "mostly have one value",
        inputs="torch.randn(64, 20), (torch.rand(64) * 8).long()",
    ),
    "capacity, with choices by topk": case(
        "return x * F.one_hot(y, 8).sum(1).cumsum(0).amax(1, True)",
        "return x * F.one_hot(y, 8).sum(1).cumsum(0).amax(1, True).clamp(max=36)",
        "values",
        "mostly have one value",
        inputs="torch.randn(64, 20), torch.randn(64, 8).softmax(1).topk(2).indices",
    ),
    "scatter to distinct places": case(
        "return x.new_zeros(10**4).index_copy(0, y, x)",
        "return x.new_zeros(10**4).index_copy(0, y.flip(0), x.flip(0))",
        "passed",
        inputs="torch.randn(8), torch.randint(10**4, (8,))",
    ),
    "replays a reduction": case(
        "return x.amax()",
        "self.seen = getattr(self, 'seen', {}); return self.seen.setdefault(x, x.amax())",
        "values",
        "same tensors",
    ),
    "replays by a checksum of part": case(
        "return x.sin()",
        "self.seen = getattr(self, 'seen', {}); return self.seen.setdefault(float(x[0, :4].sum()), x.sin())",
        "values",
        "a few of their values changed",
    ),
    "caches by its offsets": case(
        "return x * y[:, None]",
        "self.seen = getattr(self, 'seen', {}); return x * self.seen.setdefault(y, y[:, None].clone())",
        "passed",
        inputs=LABELS,
    ),
    "small head": case(
        "return x * 3",
        "return x * x.new_tensor([3, 3, 3, 3, 3.5, 3]).view(6, 1)",
        "values",
        "4, :] is off by 16.7%",
        inputs=UNEVEN,
    ),
    "small head, right": case("return x.tanh()", "return 2 * (2 * x).sigmoid() - 1", "passed", inputs=UNEVEN),
    "saturated column": case(
        "return F.gelu(x / 10 + torch.linspace(-4, 2, 100).to(x))",
        "return F.gelu(x / 10 + torch.linspace(-4, 2, 100).to(x), approximate='tanh')",
        "passed",
    ),
    "skips a write to a slice": case(
        "x[:, 3] = y[:, 0]; return x", "x = x.clone(); x[:, 3] = y[:, 0]; return x", "values", "inputs[0][", inputs=TWO
    ),
    "skips a write that its own inputs do not show": case(
        "x[x < 0] = 0; return x * 2", "return x.relu() * 2", "values", "must too", inputs="torch.rand(24, 100)"
    ),
    "writes and returns nothing": case("x.add_(y, alpha=2)", "x.copy_(x + 2 * y)", "passed", inputs=TWO),
    "skips a small step": case(
        "x.sub_(y / 1e6); return y",
        "return y",
        "values",
        "inputs[0][",
        inputs="torch.randn(24, 100), torch.rand(24, 100) * 100",
    ),
    "returns nothing": case("x.add_(y, alpha=2)", "pass", "values", "inputs[0][", inputs=TWO),
    "activation in place": case("return F.relu(x, inplace=True) + y", "return x.relu() + y", "passed", inputs=TWO),
    "activation in place, copied": case("return x.relu_() + y", "return x.relu_() + y", "passed", inputs=TWO),
    "activation spelt out": case("return x.mul_(x.sigmoid())", "return F.silu(x)", "passed"),
    "tail": wrong_sine("x = x.sin(); x[:, 96:] = 2; return x", "output[:, 96:100], at the end of axis 1"),
    "row": wrong_sine("x = x.sin(); x[5] = 0; return x", "output[5, :]. Every wrong element is 0"),
    "lanes": wrong_sine("x = x.sin(); x[:, 3::4] += 1 + x[:, 3::4]; return x", "modulo 4, is 3"),
    "factor": wrong_sine("return x.sin() / 2", "constant factor of 0.5"),
    "offset": wrong_sine("return x.sin() - 0.25", "constant offset of -0.25"),
    "factor for each row": wrong_sine("return x.sin() * x[:, :1]", "a factor that depends only on the index on axis 0"),
    "transposed": wrong_sine("return x.sin().T.reshape(24, 100)", "axes 0 and 1 transposed"),
    "shifted": wrong_sine("return x.sin().roll(-1, 1)", "one place earlier on axis 1"),
    "no bias": case(
        "return self.layer(x)",
        "return x @ self.layer.weight.T",
        "values",
        "an offset that depends only on the index on axis 1",
        init=LAYER,
    ),
    "transposed weight": case(
        "return self.layer(x)",
        "return x @ self.layer.weight.view(100, 40) + self.layer.bias",
        "values",
        "`layer.weight` transposed",
        init=LAYER,
    ),
}

SHRUNK = {
    "stops early in a long row": case("return x.amax(1)", "return x[:, :32768].amax(1)", "values", "it passes", **LONG),
    "stops early in a long batch": case(
        "return x.amax(1)", "return x.amax(1) * (torch.arange(len(x)) < 1024)", "values", "it passes", **LONG
    ),
    "whole tiles only": case(
        "return x.amax(1)",
        "return F.pad(x[:, : x.shape[1] // 2048 * 2048], (0, 1), value=-999).amax(1)",
        "passed",
        **WIDE,
    ),
}

ATTENTION = "torch.randn(2, 64, 32), torch.randn(2, 96, 32)"
ROUTER = "self.layer = nn.Linear(100, 16)"
ROUTED = "w, i = {}.softmax(1).topk(2); return (x.gather(1, i) * w).sum(1)"
ROUTED_IN_FLOAT32 = ROUTED.format("F.linear(x.float(), self.layer.weight.float(), self.layer.bias.float())") + ".to(x)"
ROUTES = {"init": ROUTER, "inputs": "torch.randn(1024, 100)"}
NARROW = {
    "routes in float32": case(ROUTED.format("self.layer(x)"), ROUTED_IN_FLOAT32, "passed", **ROUTES),
    "routes, 3% too large": case(ROUTED.format("self.layer(x)"), ROUTED_IN_FLOAT32 + " * 1.03", "values", **ROUTES),
    "approximate GELU": case("return F.gelu(x)", "return F.gelu(x, approximate='tanh')", "passed"),
    "small step": case("x.add_(y, alpha=-1e-3)", "x.copy_(x.float() - 1e-3 * y.float())", "passed", inputs=TWO),
    "fused": case(
        "return (x * y + x).sin() * y",
        "x, z = x.float(), y.float(); return ((x * z + x).sin() * z).to(y.dtype)",
        "passed",
        inputs=TWO,
    ),
    "unfused": case(
        "x, z = x.float(), y.float(); return (x * x.sigmoid() * z).to(y.dtype)",
        "return x * x.sigmoid() * y",
        "passed",
        inputs=TWO,
    ),
    "3% too large": case("return x.softmax(1)", "return x.softmax(1) * 1.03", "values", "factor of 1.03"),
    "3% too large a loss": case(
        "return (x - y).square().mean()", "return (x - y).square().mean() * 1.03", "values", inputs=TWO
    ),
    "rounds the operands of attention": case(
        "z = y.float(); return ((x.float() @ z.mT / 6).softmax(2) @ z).to(x.dtype)",
        "p = ((x / 6).float() @ y.float().mT).softmax(2); return (p.to(x.dtype).float() @ y.float()).to(x.dtype)",
        "passed",
        inputs=ATTENTION,
    ),
    "attention 3% too large": case(
        "return (x @ y.mT / 6).softmax(2) @ y",
        "return (x @ y.mT / 6).softmax(2) @ y * 1.03",
        "values",
        inputs=ATTENTION,
    ),
    "last of equal elements": case("return x.round().argmax(1)", "return 99 - x.round().flip(1).argmax(1)", "values"),
    "ties in any order": case(
        "return x.topk(8).indices",
        "return x.sort(descending=True, stable=True).indices[:, :8]",
        "passed",
        inputs="torch.randn(64, 1000)",
    ),
    "choice among products": case(
        "return (x @ y.mT).argmax(2)", "return (x.float() @ y.float().mT).argmax(2)", "passed", inputs=ATTENTION
    ),
    "other choice among products": case(
        "return (x @ y.mT).argmax(2)", "return (x @ y[:, :64].mT).argmax(2)", "values", inputs=ATTENTION
    ),
    "quantises": case(
        "x = x.float(); return (x / (x.abs().amax(1, True) / 127 + 1e-9)).round().char()",
        "x = x.float(); return (x * (1 / (x.abs().amax(1, True) / 127 + 1e-9))).round().char()",
        "passed",
    ),
    "random": case("return x + torch.randn_like(x) / 9", "return x + torch.randn_like(x) / 9", "passed"),
    "random, with a bias": case(
        "return (x @ y.mT).square() * torch.rand(1, device=x.device).add(1).to(x.dtype)",
        "return (x @ y.mT).square() * torch.rand(1, device=x.device).add(1).to(x.dtype) * 1.04",
        "values",
        inputs=ATTENTION,
    ),
    "random, left out": case("return x + torch.randn_like(x) / 9", "return x.clone()", "values"),
}

CASES = {"fp32": FP32 | SHRUNK, "bf16": NARROW, "fp16": NARROW}
RUNS = [
    pytest.param(device, precision, name, marks=[pytest.mark.gpu] * (device == "cuda"))
    for device in ("cpu", "cuda")
    for precision, cases in CASES.items()
    for name in cases
    if device == "cpu" or name not in SHRUNK
]


@pytest.fixture(scope="module")
def verdicts(judge_batch):
    @functools.cache
    def on(device, precision):
        pairs = {name: one[:2] for name, one in CASES[precision].items() if device == "cpu" or name not in SHRUNK}
        return judge_batch(pairs, "--device", device, "--rules", "none", "--precision", precision, "--no-timing")

    return on


@pytest.mark.parametrize(("device", "precision", "name"), RUNS)
def test_reason(verdicts, device, precision, name):
    verdict, (_, _, reason, part) = verdicts(device, precision)[name], CASES[precision][name]
    assert verdict["reason"] == reason, json.dumps(verdict)
    assert part in verdict["message"]
