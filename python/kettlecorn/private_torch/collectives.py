"""Seeing every collective, whichever of torch's interfaces it came through."""

import contextlib
import itertools
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist
from torch.utils._pytree import tree_any_only, tree_map_only

from kettlecorn.private_torch.dispatch import tensors_in

# Each of c10d's operators: our name for it, the argument that it sends and the one that it fills.
_OPERATORS = {
    "allreduce_": ("all_reduce", "tensors", "tensors"),
    "allreduce_coalesced_": ("all_reduce", "tensors", "tensors"),
    "reduce_": ("reduce", "tensors", "tensors"),
    "broadcast_": ("broadcast", "tensors", "tensors"),
    "allgather_": ("all_gather", "input_tensors", "output_tensors"),
    "_allgather_base_": ("all_gather", "input_tensor", "output_tensor"),
    "allgather_into_tensor_coalesced_": ("all_gather", "inputs", "outputs"),
    "reduce_scatter_": ("reduce_scatter", "input_tensors", "output_tensors"),
    "_reduce_scatter_base_": ("reduce_scatter", "input_tensor", "output_tensor"),
    "reduce_scatter_tensor_coalesced_": ("reduce_scatter", "inputs", "outputs"),
    "gather_": ("gather", "input_tensors", "output_tensors"),
    "scatter_": ("scatter", "input_tensors", "output_tensors"),
    "alltoall_": ("all_to_all", "input_tensors", "output_tensors"),
    "alltoall_base_": ("all_to_all", "input", "output"),
    "barrier": ("barrier", "", ""),
    "send": ("send", "tensors", ""),
    "recv_": ("recv", "", "tensors"),
    "recv_any_source_": ("recv", "", "tensors"),
}
_LISTED = {"allgather_", "reduce_scatter_", "alltoall_"}  # these take a tensor for each member
_CONTIGUOUS = {"allreduce_", "reduce_", "broadcast_", "allgather_", "_allgather_base_", "alltoall_"}
_KEY = torch._C.DispatchKey.BackendSelect  # every call passes it, and nothing else is registered there
_NEAR_FRAMES = 10
_c10d: Any = torch._C._distributed_c10d

# For each member of a group, the tensors that go to it or come from it.
Parts = list[list[torch.Tensor]]


@dataclass
class Collective:
    name: str
    group: dist.ProcessGroup
    sent: list[torch.Tensor]
    received: list[torch.Tensor]
    peer: int | None  # the root, or the other end, by its rank in the group
    tag: int
    reduction: str  # such as "sum"; empty if it only moves data
    asynchronous: bool
    _operator: str
    _arguments: dict[str, Any]
    _keys: Any

    def run(self) -> Any:
        """Starts it on its backend, and returns its `Work` or None."""
        result = getattr(torch.ops.c10d, self._operator).default.redispatch(self._keys, **self._arguments)
        return dist.Work.unbox(result[1] if isinstance(result, tuple) else result)

    def drop_tag(self) -> None:
        self.tag = 0
        if "tag" in self._arguments:
            self._arguments["tag"] = 0

    def must_be_contiguous(self) -> list[torch.Tensor]:
        """The tensors that NCCL takes as they lie. It copies those of the other lists."""
        if self._operator not in _CONTIGUOUS:
            return []
        return self.sent + self.received if self._operator == "alltoall_" else self.sent

    def _cut(self, tensors: list[torch.Tensor], splits: str) -> Parts:
        size = self.group.size()
        if self._operator in _LISTED:
            if len(tensors) != size:
                raise ValueError(f"{self.name} takes a list of {size} tensors, one for each rank, not {len(tensors)}")
            return [[tensor] for tensor in tensors]
        if not all(tensor.is_contiguous() for tensor in tensors):
            raise ValueError(f"the tensors of {self.name} must be contiguous")
        if self._arguments.get(splits):
            return [[part] for part in tensors[0].split(self._arguments[splits])]
        if any(tensor.numel() % size for tensor in tensors):
            raise ValueError(f"{self.name} cannot divide {tensors[0].numel()} elements among {size} ranks")
        return [[tensor.view(size, tensor.numel() // size)[member] for tensor in tensors] for member in range(size)]

    def parts(self) -> tuple[Parts, Parts]:
        """What it sends to each member and receives from each. With a root, both are what one member exchanges."""
        own = self.received if self.name in ("scatter", "recv") else self.sent
        sent = received = [own] * self.group.size()
        if self.name in ("reduce_scatter", "all_to_all"):
            sent, received = self._cut(self.sent, "input_split_sizes"), [self.received] * self.group.size()
        if self.name in ("all_gather", "all_to_all"):
            received = self._cut(self.received, "output_split_sizes")
        return sent, received


def _describe(operator: str, arguments: dict[str, Any], keys: Any) -> Collective:
    name, sent, received = _OPERATORS[operator]
    reduction = dist.ReduceOp.RedOpType(arguments["reduce_op"].op()).name.lower() if "reduce_op" in arguments else ""
    return Collective(
        name=name,
        group=dist.ProcessGroup.unbox(arguments["process_group"]),
        sent=tensors_in(arguments.get(sent)),
        received=tensors_in(arguments.get(received)),
        peer=next((arguments[key] for key in ("root_rank", "dst", "src") if key in arguments), None),
        tag=arguments.get("tag", 0),
        reduction=reduction,
        asynchronous=arguments.get("async_op", True),
        _operator=operator,
        _arguments=arguments,
        _keys=keys.remove(_KEY),
    )


def _kernel(operator: str, handle: Callable[[Collective], Any]) -> Callable[..., Any]:
    schema = getattr(torch.ops.c10d, operator).default._schema

    def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
        arguments = dict(zip((argument.name for argument in schema.arguments), args, strict=False), **kwargs)
        collective = _describe(operator, arguments, keys)
        work = (handle(collective) or finished_work(collective)).boxed()
        return (args[0], work) if len(schema.returns) == 2 else work

    return kernel


def finished_work(collective: Collective) -> Any:
    future: torch.futures.Future[Any] = torch.futures.Future()
    future.set_result(collective.received)
    return _c10d._create_work_from_future(future)


@contextlib.contextmanager
def intercepted(handle: Callable[[Collective], Any]) -> Iterator[None]:
    """Inside it, every thread's collectives go to `handle`, which returns their `Work`, or None if they are over."""
    library = torch.library.Library("c10d", "IMPL")
    for operator in _OPERATORS:
        library.impl(operator, _kernel(operator, handle), _KEY.name, with_keyset=True)
    try:
        yield
    finally:
        library._destroy()


def awaited(result: Any) -> Any:
    """A call's result, with what functional collectives have returned waited for, and made plain tensors."""
    functional = sys.modules.get("torch.distributed._functional_collectives")
    if functional is None or not tree_any_only(functional.AsyncCollectiveTensor, lambda _: True, result):
        return result
    return tree_map_only(functional.AsyncCollectiveTensor, functional.AsyncCollectiveTensor.trigger_wait, result)


def public_callers() -> set[str]:
    """The functions of `torch.distributed` that the running collective came through. Its other users wait in C++."""
    frames = itertools.islice(traceback.walk_stack(sys._getframe()), _NEAR_FRAMES)
    return {frame.f_code.co_name for frame, _ in frames if frame.f_globals is vars(dist.distributed_c10d)}


# The method that launches a batch of sends and receives on NCCL.
END_OF_BATCH = (dist.ProcessGroup, "_end_coalescing")
# The class behind `symm_mem.empty` and `symm_mem.rendezvous`, and of the handles that the second returns.
SymmetricMemory: Any = _c10d._SymmetricMemory


def import_symmetric_memory() -> Any:
    from torch.distributed import _symmetric_memory

    return _symmetric_memory
