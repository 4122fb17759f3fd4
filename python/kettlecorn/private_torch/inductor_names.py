"""Names each kernel after its own operators, in order. Inductor would add all those that made its inputs."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import fx
from torch._inductor import ir
from torch._inductor.codegen import triton
from torch._inductor.virtualized import V

_MOST_WORDS = 4
_PRODUCTS = {"mm": "matmul", "bmm": "matmul", "convolution": "convolution"}
_WORDS = {
    "addmm": "add",
    "baddbmm": "add",
    "batch_norm_legit_no_training": "batch_norm",
    "batch_norm_legit": "batch_norm",
    "safe_softmax": "softmax",
    "weight_norm_interface": "weight_norm",
    "max_pool2d_with_indices": "max_pool2d",
    "max_pool3d_with_indices": "max_pool3d",
    "to_copy": "cast",
    **dict.fromkeys(("clone", "copy", "full", "ones", "zeros", "scalar_tensor", "unsafe_view", "unsafe_split"), ""),
}


def _name(op: Any) -> str:
    if not isinstance(op, torch._ops.OpOverload) or op.is_view:
        return ""
    return str(op.overloadpacket.__name__).strip("_").removeprefix("native_")


def _with_ancestors(nodes: Iterable[fx.Node]) -> set[fx.Node]:
    found = set(nodes)
    pending = list(found)
    while pending:
        parents = [parent for parent in pending.pop().all_input_nodes if parent not in found]
        found.update(parents)
        pending += parents
    return found


def _words(buffer: Any) -> list[str]:
    if isinstance(buffer, ir.TemplateBuffer):
        return [_PRODUCTS[_name(max(buffer.origins).target)]]
    inputs = [V.graph.try_get_buffer(name) for name in buffer.get_read_names()]
    earlier = _with_ancestors(origin for source in inputs for origin in getattr(source, "origins", ()))
    words = []
    for origin in sorted(set(buffer.origins) - earlier):
        if _name(origin.target) in _PRODUCTS:  # A buffer that only prepares a product's operand also has this origin.
            words.append(_PRODUCTS[_name(origin.target)] if buffer.get_reduction_type() else "")
        else:
            name = _name(origin.meta.get("original_aten"))
            words.append(_WORDS.get(name, name))
    return words


def _describe_kernel(schedule: Sequence[Any], style: Any) -> str:
    words = [word for node in schedule if getattr(node, "node", None) is not None for word in _words(node.node)]
    return "_".join([word for word in dict.fromkeys(words) if word][:_MOST_WORDS]) or "copy"


def name_kernels() -> None:
    vars(triton)["get_fused_kernel_name"] = _describe_kernel
