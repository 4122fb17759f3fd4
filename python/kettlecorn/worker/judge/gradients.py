"""A call with its backward pass. The output gradients are further inputs, and the gradients further outputs."""

import contextlib
import math
import sys
import traceback
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch

from kettlecorn.worker import contents
from kettlecorn.worker.judge import callers
from kettlecorn.worker.judge.shared_buffer import Layout, layout_of
from kettlecorn.worker.judge.values import Backward, Inputs, Outputs

_ROUNDING = 0.01  # at 16 bits


class WrongGradient(Exception):
    """Autograd refuses what a `backward` returned."""


class _Attached(torch.autograd.Function):
    """Gives a tensor a gradient as a layer's result has one. A leaf could not be written to."""

    @staticmethod
    def forward(ctx: Any, leaf: torch.Tensor, held: list[torch.Tensor]) -> torch.Tensor:
        return held[0].data

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        return gradients[0], None


def run_backward(
    outputs: Sequence[torch.Tensor], given: Sequence[torch.Tensor], wanted: Sequence[torch.Tensor | None]
) -> list[torch.Tensor | None]:
    """The gradient of each wanted tensor. It runs on this thread, where the tracer is."""
    roots = [(out, gradient.to(out.dtype)) for out, gradient in zip(outputs, given, strict=True) if out.requires_grad]
    leaves = [tensor for tensor in wanted if tensor is not None and tensor.requires_grad]
    if not roots or not leaves:
        return [None] * len(wanted)
    try:
        with torch.autograd.set_multithreading_enabled(False):
            found = torch.autograd.grad([out for out, _ in roots], leaves, [g for _, g in roots], allow_unused=True)
    except RuntimeError as error:
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        is_refusal = type(error) in (RuntimeError, NotImplementedError) and "candidate" in sys.modules
        if is_refusal and not any(map(callers.is_candidate_code, frames)):
            raise WrongGradient(str(error)) from None
        raise
    by_leaf = dict(zip(map(id, leaves), found, strict=True))
    return [by_leaf.get(id(tensor)) for tensor in wanted]


def is_scaled_by_rows(gradient: torch.Tensor, held: torch.Tensor) -> bool:
    """Whether `held` is that gradient but for a factor in each row, as a loss's is after its forward pass."""
    if held.dim() < 2 or held.shape[-1] < 2:
        return False
    gradient, held = gradient.float(), held.float()
    factors = ((gradient * held).sum(-1, keepdim=True) / held.square().sum(-1, keepdim=True)).nan_to_num(0, 0, 0)
    return bool((gradient - factors * held).norm() <= _ROUNDING * gradient.norm())


def stored_shape(shape: Sequence[int], layout: str) -> list[int]:
    """Of the dense tensor of which an output gradient is a view."""
    if layout == "dense" or not shape:
        return list(shape)
    if layout == "expanded":
        return [1, *shape[1:]]
    return list(reversed(shape)) if len(shape) > 1 else [2 * shape[0]]


def _viewed(stored: torch.Tensor, like: torch.Tensor, layout: str) -> torch.Tensor:
    shape = stored_shape(like.shape, layout)
    if list(stored.shape) != shape:  # The output's shape depends on values.
        count = math.prod(shape)
        stored = stored.flatten().repeat(count // max(stored.numel(), 1) + 1)[:count].view(shape)
    if layout == "dense" or not shape:
        return stored
    if layout == "expanded":
        return stored.expand(like.shape)
    return stored.permute(*reversed(range(len(shape)))) if len(shape) > 1 else stored[::2]


def _attach(given: Inputs, indices: Sequence[int]) -> tuple[list[Any], list[torch.Tensor]]:
    """The arguments of `forward`, and the leaves that collect these inputs' gradients."""
    tensors = list(given.tensors)
    leaves = [tensors[index].new_empty(()).expand(tensors[index].shape).requires_grad_() for index in indices]
    with torch.enable_grad():
        for index, leaf in zip(indices, leaves, strict=True):
            tensors[index] = _Attached.apply(leaf, [tensors[index]])
    return given.with_tensors(tensors).arguments(), leaves


class Differentiation:
    """One call, made ready so that `run` does nothing but the two passes."""

    def __init__(self, given: Inputs, backward: Backward, parameters: Sequence[torch.Tensor | None]) -> None:
        """`parameters` stand for those that `backward` names."""
        self._backward = backward
        self._stored = given.tensors[len(given.tensors) - len(backward.outputs) :]
        self._arguments, leaves = _attach(given, backward.inputs)
        self._wanted = [*leaves, *parameters]
        self._blanks = [(list(leaf.shape), leaf.dtype) for leaf in leaves]
        self._blanks += [(shape, getattr(torch, dtype)) for shape, dtype in backward.parameter_layout]
        self._device = given.tensors[0].device if given.tensors else None

    def run(self, model: Callable[..., Any], read: Callable[..., Outputs]) -> Outputs:
        backward = self._backward
        with torch.enable_grad():
            outputs = read(model(*self._arguments), keeps_graph=True)
        pairs = [
            (outputs.tensors[index], stored)
            for index, stored in zip(backward.outputs, self._stored, strict=True)
            if index < len(outputs.tensors)
        ]
        given = [_viewed(stored, out, backward.layout) for out, stored in pairs]
        found = run_backward([out for out, _ in pairs], given, self._wanted)
        names = [f"inputs[{index}]" for index in backward.inputs] + backward.parameters
        for name, gradient, (shape, dtype) in zip(names, found, self._blanks, strict=True):
            if gradient is None:
                outputs.add_gradient(
                    name, torch.zeros((), dtype=dtype, device=self._device).expand(shape), is_missing=True
                )
            else:
                outputs.add_gradient(name, gradient.to_dense().reshape(shape), is_missing=False)
        outputs.tensors = [tensor.detach() for tensor in outputs.tensors]
        return outputs


def _rehearse(
    model: torch.nn.Module, given: Inputs, read: Callable[..., Outputs], inputs: list[int]
) -> tuple[Backward, Outputs]:
    arguments, leaves = _attach(given, inputs)
    with torch.enable_grad():
        outputs = read(model(*arguments), keeps_graph=True)
    places = [index for index, tensor in enumerate(outputs.tensors) if tensor.requires_grad]
    roots = [outputs.tensors[index] for index in places]
    parameters = {name: tensor for name, tensor in contents.parameters(model).items() if tensor.requires_grad}
    found = run_backward(roots, [root.new_ones(root.shape) for root in roots], [*leaves, *parameters.values()])
    outputs.tensors = [tensor.detach() for tensor in (*outputs.tensors, *found) if tensor is not None]
    return Backward(places, inputs, list(parameters), layout_of(list(parameters.values()))), outputs


def rehearse(
    model: torch.nn.Module, given: Inputs, read: Callable[..., Outputs], inputs: list[int] | None = None
) -> tuple[Backward, Outputs]:
    """Returns what is differentiated, and the outputs with the gradients that there are.

    Without `inputs`, those are all of floats but any that PyTorch refuses to differentiate, such as a loss's weights.
    """

    def runs_with(some: list[int]) -> bool:
        with contextlib.suppress(RuntimeError):
            return bool(_rehearse(model, given, read, some))
        return False

    floats = [index for index, tensor in enumerate(given.tensors) if tensor.is_floating_point()]
    try:
        return _rehearse(model, given, read, floats if inputs is None else inputs)
    except RuntimeError:
        if inputs is not None or not runs_with([]):
            raise
    return _rehearse(model, given, read, [index for index in floats if runs_with([index])])


def call_model(model: torch.nn.Module, given: Inputs, backward: bool, inputs: list[int] | None = None) -> Outputs:
    """One call whose values do not matter. `inputs` are as for `rehearse`."""
    return rehearse(model, given, Outputs.of, inputs)[1] if backward else Outputs.of(model(*given.arguments()))


def with_output_gradients(
    inputs: Inputs, backward: Backward, like: Layout, layout: str, seed: int, device: str
) -> Inputs:
    """`like` describes the outputs that get one."""
    generator = torch.Generator(device).manual_seed(seed)
    drawn = [
        torch.randn(stored_shape(shape, layout), generator=generator, device=device).to(getattr(torch, dtype))
        for shape, dtype in like
    ]
    return Inputs(inputs.frame, [*inputs.tensors, *drawn], replace(backward, layout=layout))
