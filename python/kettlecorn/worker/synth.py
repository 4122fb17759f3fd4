"""Measures how much a task's output says about its inputs. The thresholds are in src/synth/standards.cpp."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from kettlecorn.private_torch.dispatch import tensors_in
from kettlecorn.worker.calls import worker_call
from kettlecorn.worker.judge import measure, rounding, weights
from kettlecorn.worker.judge.setup import Setup
from kettlecorn.worker.judge.values import Inputs, Outputs
from kettlecorn.worker.tasks import load_task


@dataclass
class OutputStudy:
    rms: float
    special: float
    contrast: float
    repeat: float
    rounding: float


@dataclass
class Study:
    outputs: list[OutputStudy]
    influences: list[tuple[int, float]]


class _Lines(TorchFunctionMode):
    """Keeps the last results of each of the task's lines."""

    def __init__(self) -> None:
        super().__init__()
        self.results: dict[int, list[torch.Tensor]] = {}

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        frame: Any = sys._getframe(1)
        while frame is not None and frame.f_globals.get("__name__") != "task":
            frame = frame.f_back
        if frame is not None and (tensors := [tensor for tensor in tensors_in(result) if tensor.requires_grad]):
            self.results[frame.f_lineno] = tensors
        return result


def _squares(tensor: torch.Tensor) -> float:
    return float(torch.linalg.vector_norm(tensor.detach(), dtype=torch.float64)) ** 2


def _influences(model: torch.nn.Module, inputs: Inputs) -> list[tuple[int, float]]:
    """For each line, how far the output moves, beside its own size, when the line's result is off by all of its size.

    One backward pass from a random direction estimates this for all lines at once.
    """
    with torch.enable_grad():
        tracked = [t.clone().requires_grad_().clone() if t.is_floating_point() else t.clone() for t in inputs.tensors]
        with _Lines() as lines:
            result = model(*inputs.with_tensors(tracked).arguments())
    outputs = [tensor for tensor in tensors_in(result) if tensor.requires_grad]
    results = [(line, tensor) for line, tensors in lines.results.items() for tensor in tensors]
    directions = [torch.randn_like(output).sign_() for output in outputs]
    slopes = torch.autograd.grad(outputs, [tensor for _, tensor in results], directions, allow_unused=True)
    moved: dict[int, float] = {}
    for (line, tensor), slope in zip(results, slopes, strict=True):
        if slope is not None:
            moved[line] = moved.get(line, 0) + _squares(slope * tensor)
    size = sum(map(_squares, outputs))
    return [(line, math.sqrt(squares / size)) for line, squares in moved.items()]


def _describe(own: torch.Tensor, others: dict[str, torch.Tensor]) -> OutputStudy:
    rms, not_finite = measure.summarise(own)
    distances = {name: measure.distance(other, own, rms, math.inf) for name, other in others.items()}
    return OutputStudy(
        rms=rms,
        special=not_finite + measure.summarise(others["second"])[1],
        contrast=distances["second"].error_rms,
        repeat=distances["repeat"].ratio,
        rounding=distances["rounded"].ratio,
    )


@worker_call
def study(source: str, overrides: dict[str, int], products: list[str]) -> Study:
    """Runs the task with its weights perturbed, as the judge would. Raises if the task does."""
    setup = Setup(source, "Model", "cpu", "fp32", train=False, seed=0, overrides=overrides)
    task = load_task(source, "Model", overrides)
    model = setup.build(task).requires_grad_(False)
    first, second = (Inputs.of(task.inputs(seed)) for seed in (1, 2))

    def run(inputs: Inputs, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        result = model(*inputs.with_tensors([tensor.clone() for tensor in tensors]).arguments())
        return [tensor.clone() for tensor in Outputs.of(result).tensors]

    weights.perturb(model, 0, True, lambda: run(first, first.tensors))
    own = run(first, first.tensors)
    others = {"second": run(second, second.tensors), "repeat": run(first, first.tensors)}
    jittered = [rounding.jitter(tensor) for tensor in first.tensors]
    with rounding.Rounding(products, tf32=True):
        others["rounded"] = run(first, jittered)
    try:
        influences = _influences(model, first)
    except Exception:  # no gradient: the outputs are integers, or a tensor is changed in place
        influences = []
    outputs = [_describe(tensor, {name: runs[i] for name, runs in others.items()}) for i, tensor in enumerate(own)]
    return Study(outputs, influences)
