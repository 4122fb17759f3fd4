"""Definitions, solutions and kernels for the tests of function tasks."""

import json

KERNEL = """
import torch
import triton
import triton.language as tl


@triton.jit
def scale_kernel(x, w, out, factor, count, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    y = tl.load(x + i, mask=i < count) * tl.load(w + i % WIDTH) * factor
    tl.store(out + i, {result}, mask=i < count)


def launch(x, w, factor, out):
    scale_kernel[(triton.cdiv(x.numel(), 256),)](x, w, out, factor, x.numel(), WIDTH=x.shape[1], BLOCK=256)
    return out
"""
RETURNS = "\n\ndef run(x, w, factor):\n    return launch(x, w, factor, torch.empty_like(x))\n"
WRITES = "\n\ndef run(x, w, factor, y):\n    launch(x, w, factor, y)\n"


def kernel(result="y", run=RETURNS):
    return KERNEL.format(result=result) + run


def definition(name="scale", **changes):
    return {
        "name": name,
        "op_type": "pointwise",
        "axes": {
            "tokens": {"type": "expr", "expression": "batch * length"},
            "batch": {"type": "var"},
            "length": {"type": "const", "value": 4},
            "width": {"type": "const", "value": 64, "description": "Of a token."},
        },
        "inputs": {
            "x": {"shape": ["tokens", "width"], "dtype": "float32"},
            "w": {"shape": ["width"], "dtype": "float32"},
            "factor": {"shape": None, "dtype": "float32"},
        },
        "outputs": {"y": {"shape": ["tokens", "width"], "dtype": "float32"}},
        "reference": "def run(x, w, factor):\n    return x * w * factor\n",
        **changes,
    }


def workload(batch, uuid=None, tolerance=None, **inputs):
    inputs = {"x": {"type": "random"}, "factor": {"type": "scalar", "value": 1.5}, **inputs}
    record = {"uuid": uuid or f"b{batch}", "axes": {"batch": batch}, "inputs": inputs}
    return record | ({"tolerance": tolerance} if tolerance else {})


def stored(path):
    return {"type": "safetensors", "path": path, "tensor_key": "w"}


def solution(sources, entry_point, task="scale", name="mine", **spec):
    return {
        "name": name,
        "definition": task,
        "author": "someone",
        "spec": {"languages": ["triton"], "target_hardware": ["LOCAL"], "entry_point": entry_point, **spec},
        "sources": [{"path": path, "content": content} for path, content in sources.items()],
    }


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, list):
        content = "".join(json.dumps(record) + "\n" for record in content)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def write_problem(folder, defined, workloads):
    write(folder / "definition.json", defined)
    write(folder / "workload.jsonl", workloads)
    return folder
