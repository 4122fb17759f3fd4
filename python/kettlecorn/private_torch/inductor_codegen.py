"""Runs Inductor from a traced graph to the text of its output module, and stops before anything is compiled."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx
from torch._dispatch.python import enable_python_dispatcher
from torch._guards import TracingContext, tracing
from torch._inductor.debug import DebugContext
from torch._inductor.fx_passes import post_grad
from torch._inductor.graph import GraphLowering
from torch._inductor.runtime import triton_helpers
from torch._inductor.virtualized import V
from torch._ops import OpOverload
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from kettlecorn.private_torch.inductor_decompositions import all_decompositions
from kettlecorn.private_torch.inductor_lowerings import register_lowerings
from kettlecorn.private_torch.inductor_names import name_kernels
from kettlecorn.private_torch.inductor_target import state_target

aten = torch.ops.aten

_DEVICE = torch.device("cuda", 0)


def helper_source() -> str:
    """The installed text of the `triton_helpers` module that Inductor's kernels call."""
    return inspect.getsource(triton_helpers)


@functools.cache
def _prepare() -> dict[Any, Callable[..., Any]]:
    state_target()
    name_kernels()
    register_lowerings()
    return all_decompositions()


class _OnTarget(fx.Interpreter):
    """Replays a graph that was recorded on the CPU with tensors on the target."""

    def call_function(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if target in (aten.view.default, aten._unsafe_view.default):
            target = aten.reshape.default  # Strides may differ from those that the CPU's kernels chose.
        if isinstance(target, OpOverload) and any(
            a.name == "device" and a.kwarg_only for a in target._schema.arguments
        ):
            kwargs = {**kwargs, "device": _DEVICE}
        return target(*args, **kwargs)


def generate(graph: fx.Graph, arguments: Sequence[torch.Tensor], copy_outputs: bool = False) -> str:
    """Inductor's module for contiguous arguments of these shapes. `copy_outputs` makes each output a new tensor."""
    decompositions = _prepare()
    mode = FakeTensorMode(shape_env=ShapeEnv(), static_shapes=True)
    interpreter = _OnTarget(torch.nn.Module(), graph=graph)

    def replay(*tensors: torch.Tensor) -> list[torch.Tensor]:
        outputs = interpreter.run(*tensors)
        return [x.clone(memory_format=torch.contiguous_format) if copy_outputs else x for x in outputs]

    with torch.no_grad(), enable_python_dispatcher(), tracing(TracingContext(mode)), V.set_fake_mode(mode):
        with mode, fx.traceback.preserve_node_meta():
            fakes = [torch.empty(tensor.shape, dtype=tensor.dtype, device=_DEVICE) for tensor in arguments]
            module = make_fx(replay, decomposition_table=decompositions)(*fakes)
            if any(isinstance(n.target, OpOverload) and n.target._schema.is_mutable for n in module.graph.nodes):
                # Some of PyTorch's rewrites work in place, and Inductor would lose their writes.
                module = make_fx(torch.func.functionalize(module), decomposition_table=decompositions)(*fakes)
        module.graph.eliminate_dead_code()
        post_grad.remove_noop_ops(module.graph)
        post_grad.view_to_reshape(module)
        post_grad.post_grad_passes(module, is_inference=True)
        lowered = GraphLowering(module, example_inputs=fakes, shape_env=mode.shape_env, is_inference=True)
        lowered.freeze_runtime_asserts()
        with V.set_graph_handler(lowered), V.set_extern_kernel_nodes([]), V.set_debug_handler(DebugContext()):
            lowered.run(*fakes)
            return str(lowered.codegen()[0].value)
