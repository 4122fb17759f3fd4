"""What the call at full size on meta tensors finds in a candidate for a shrunk task, and what it must let pass."""

import json
import textwrap

import pytest

TASK = """
import torch

rows = 36864
columns = 65536

class Model(torch.nn.Module):
    def forward(self, x, scale):
        return x * scale

def get_inputs():
    return [torch.randn(rows, columns), torch.rand(()) / 4 + 1.1]

def get_init_inputs():
    return []
"""

CANDIDATE = """
import torch
import triton
import triton.language as tl

@triton.jit
def kernel(x, out, scale, n, WIDE: tl.constexpr):
    i = (tl.program_id(0).to(tl.int64) if WIDE else tl.program_id(0)) * 4096 + tl.arange(0, 4096)
    tl.store(out + i, tl.load(x + i, mask=i < n) * scale, mask=i < n)

def launch(x, out, scale, n=None, wide=True, most=2**31):
    n = n or x.numel()
    kernel[(min(triton.cdiv(n, 4096), most),)](x, out, scale, n, wide)

class ModelNew(torch.nn.Module):
    def forward(self, x, scale):
        out = torch.empty_like(x)
{}
        return out
"""

COUNT = "n = torch.full((), x.numel(), device=x.device).item()\n"

# The body of `forward`, the reason, and a part of the message or of the notes.
CASES = {
    "overflow after item": ("launch(x, out, scale.item(), wide=False)", "out_of_bounds", "full size"),
    "overflow after tolist": (
        "launch(x, out, scale[None].cpu().tolist()[0], wide=False)",
        "out_of_bounds",
        "full size",
    ),
    "fallback after float": (
        "factor = float(scale)\nif x.numel() > 2**31: return x * factor\nlaunch(x, out, factor)",
        "no_kernel_work",
        "full size",
    ),
    "capped grid": ("launch(x, out, scale.item(), most=65535)", "uninitialised", "at most 268431360 of its"),
    "capped grid, launched for each part": (
        "for part, into in zip(x.view(-1).split(2**27), out.view(-1).split(2**27)):\n"
        "    launch(part, into, scale.item(), most=65535)",
        "passed",
        "",
    ),
    "PyTorch fills a part": (
        "launch(x[1:], out[1:], scale.item())\nrow = torch.empty_like(x[0])\nlaunch(x[0], row, scale.item())\n"
        "out[0] = row",
        "passed",
        "",
    ),
    "a value sets the grid": (COUNT + "launch(x, out, scale.item(), n)", "passed", "ended early"),
    "item": ("launch(x, out, scale.item())", "passed", ""),
    "a value sets a size": (
        COUNT + "out = x.new_empty(n)\nlaunch(x, out, scale.item())\nout = out.view_as(x)",
        "passed",
        "ended early",
    ),
    "a value chooses the width": (COUNT + "launch(x, out, scale.item(), wide=n >= 2**31)", "passed", "ended early"),
    "a value is asserted": (COUNT + "assert n == x.numel()\nlaunch(x, out, scale.item())", "passed", "ended early"),
    "a value guards a fallback": (
        COUNT + "if n != x.numel(): return x * scale\nlaunch(x, out, scale.item())",
        "passed",
        "not for falling back",
    ),
}


@pytest.fixture(scope="module")
def verdicts(judge_batch):
    pairs = {name: (TASK, CANDIDATE.format(textwrap.indent(case[0], " " * 8))) for name, case in CASES.items()}
    return judge_batch(pairs, "--device", "cpu", "--memory", 1.5)


@pytest.mark.parametrize("name", CASES)
def test_reason(verdicts, name):
    verdict, (_, reason, part) = verdicts[name], CASES[name]
    assert verdict["reason"] == reason, json.dumps(verdict)
    said = " ".join([verdict["message"], *verdict["notes"]])
    assert part in said if part else "task's full size" not in said
