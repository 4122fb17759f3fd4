"""Takes the code of a reference and of a monitored call through its one-off work."""

from dataclasses import replace

import torch

import kettlecorn.cpu
from kettlecorn.private_torch import half_products
from kettlecorn.private_triton import launches
from kettlecorn.worker.judge import emulation, measure, noise, weights
from kettlecorn.worker.judge.reference_model import Reference, Trial
from kettlecorn.worker.judge.setup import Setup
from kettlecorn.worker.judge.tampering import TamperCheck
from kettlecorn.worker.judge.tracer import Tracer
from kettlecorn.worker.rehearsal import rehearsal

_VARIATIONS = ("own", "scale", "spread", "fill", "spikes", "shifted", "sorted")


def _run_reference(source: str) -> None:
    reference = Reference(Setup(source, "Model", "cpu", "fp32", train=False, seed=0, overrides={}))
    trial = Trial("own", 1, seed=0, cache=False, index=0, refill=False, few_changed=False, by_member=True)
    inputs = reference.inputs(replace(trial, few_changed=True))
    weights.describe(weights.slots_of(reference.model))
    first = reference.observe(inputs, [])
    weights.perturb(reference.model, 0, True, lambda: reference.run(inputs))
    for variation in _VARIATIONS:
        outputs = reference.run(reference.inputs(replace(trial, variation=variation)))
        reference.distances(outputs, first, trial, [measure.summarise(outputs.tensors[0])[0]], 0.1)
    noise.in_float64(reference, inputs)
    noise.rounded(reference, inputs, ["addmm", "bmm", "convolution"], tf32=True, draw=0)
    tracer = Tracer()
    tracer.start_recording(inputs.tensors, [first.tensors[0].numel()])
    tracer.finish_recording(inputs, {}, reference.call(inputs, mode=tracer))


def _run_kernels() -> None:
    tracer = Tracer()
    tracer.start_recording([], [])
    with emulation.Devices("cpu"), tracer, launches.observe(tracer.launching):
        torch.ones(2).new_empty(2).contiguous()
        kettlecorn.cpu.warm_up()


def run() -> None:
    half_products.widen_where_slow()
    with rehearsal() as source:
        _run_reference(source)
        _run_kernels()
    TamperCheck()
