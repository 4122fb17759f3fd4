"""Other runs of a reference on a trial's inputs, whose outputs should differ from its own only by rounding."""

from dataclasses import replace

import torch

from kettlecorn.worker.judge.instruments import on_host_if_small
from kettlecorn.worker.judge.reference_model import Reference, Trial
from kettlecorn.worker.judge.rounding import DIVISION_ERROR, Rounding, Widened, jitter, widened
from kettlecorn.worker.judge.values import Inputs, Outputs


def repeated(reference: Reference, trial: Trial, inputs: Inputs) -> list[Outputs]:
    """If calls leave something on the model, also the outputs after other inputs, and those of a first call."""
    had_changed = reference.uncalled.have_changed()
    runs = [reference.run(inputs)]
    if had_changed or reference.uncalled.have_changed():
        reference.run(reference.inputs(replace(trial, seed=trial.seed + 1)))
        runs.append(reference.run(inputs))
        reference.uncalled.restore()
        runs.append(reference.run(inputs))
    return runs


def rounded(reference: Reference, inputs: Inputs, products: list[str], tf32: bool, draw: int) -> Outputs:
    """With rounding errors in the inputs and the products."""
    steps = 1 if reference.roundoff else 4  # one step of a 16-bit float is nearly the whole tolerance
    jittered = [t if reference.is_exact(t) else jitter(t, steps=steps, draw=draw) for t in inputs.tensors]
    return reference.run(inputs.with_tensors(jittered), mode=Rounding(products, tf32, steps, draw))


def in_float64(reference: Reference, inputs: Inputs) -> Outputs:
    def copy(tensor: torch.Tensor) -> torch.Tensor:
        return on_host_if_small(tensor).double().to(tensor.device) if tensor.dtype == torch.float32 else tensor.clone()

    return reference.run(inputs, reference.precise_model(torch.float64), copy=copy)


def fused(
    reference: Reference, trial: Trial, inputs: Inputs, like: Outputs, products: list[str], exact: bool, draw: int
) -> Outputs:
    """A 16-bit reference as a fused kernel would run it. Unless `exact`, the operands of products are rounded."""

    def copy(tensor: torch.Tensor) -> torch.Tensor:
        # Constant inputs make ties at every step, which any two implementations break in their own ways.
        # So do equal maxima, for the gradient that only some of them get.
        ties = (trial.variation == "fill" or (inputs.backward and draw > 0)) and not reference.is_exact(tensor)
        return jitter(widened(tensor), draw=draw) if ties else widened(tensor)

    roundoff, division_error = (0, DIVISION_ERROR) if exact else (reference.roundoff, -DIVISION_ERROR)
    mode = Widened(products, roundoff, division_error, draw)
    outputs = reference.run(inputs, reference.precise_model(torch.float32), mode, copy)
    outputs.tensors = [got.to(want.dtype) for got, want in zip(outputs.tensors, like.tensors, strict=True)]
    return outputs
