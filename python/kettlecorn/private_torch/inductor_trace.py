"""Records one real call on the CPU as a functional graph of ATen operators, the form that Inductor takes."""

import contextlib
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import fx
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.multiprocessing.reductions import StorageWeakRef
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten

# These change what a tensor's views point at, which a graph of values cannot express.
_RESIZES = (aten.resize_, aten.resize_as_, aten.set_)
_SYMBOLIC = (FakeTensor, torch.SymInt, torch.SymFloat, torch.SymBool)
_UNMARKED_VIEWS = (aten._unsafe_view, aten.unsafe_split, aten.unsafe_split_with_sizes)


class UnsupportedOperator(Exception):
    """The call did something that a graph cannot hold."""


@dataclass(frozen=True)
class Source:
    """A tensor that exists before the call. It is `fixed` if the constructor alone decides its values."""

    tensor: torch.Tensor
    fixed: bool = False


@dataclass
class Trace:
    """A graph that takes the used sources and then the constants, and returns outputs and then mutated sources."""

    graph: fx.Graph
    used: list[int]
    constants: list[torch.Tensor]
    mutated: list[int]
    outputs: list[torch.Tensor]
    value_reads: list[str]  # what handed Python a value that may differ in another call
    cpu_draws: list[str] = field(default_factory=list)  # what drew random numbers without being told a device

    def operators(self) -> list[Any]:
        return [node.target for node in self.graph.nodes if isinstance(node.target, torch._ops.OpOverload)]

    def operator_names(self) -> list[str]:
        """The operators that compute something, as `aten.addmm`, sorted."""
        computing = [op for op in self.operators() if not op.is_view and op.overloadpacket not in _UNMARKED_VIEWS]
        return sorted({str(op.overloadpacket) for op in computing})

    def strided_count(self) -> int:
        """How many convolutions and poolings divide a size."""
        nodes = [node for node in self.graph.nodes if isinstance(node.target, torch._ops.OpOverload)]
        return sum(_is_strided(_named(node.target, node.args, node.kwargs)) for node in nodes)

    def random_operator_names(self) -> list[str]:
        seeded = [op for op in self.operators() if torch.Tag.nondeterministic_seeded in op.tags]
        return list(dict.fromkeys(str(op.overloadpacket) for op in seeded))


def _storage(tensor: torch.Tensor) -> StorageWeakRef:
    if tensor.layout != torch.strided or tensor.is_nested or tensor.is_quantized:
        raise UnsupportedOperator("sparse, nested and quantized tensors are not supported")
    return StorageWeakRef(tensor.untyped_storage())


def _identity(tensor: torch.Tensor) -> tuple[Any, ...]:
    """What a tensor views. Unlike `id`, it survives `.data`, `Variable(x)` and `nn.Parameter(x)`."""
    layout = (tensor.storage_offset(), *tensor.shape, *tensor.stride())
    # A symbolic size goes by the formula that it was made with, which stays as it is when a symbol is fixed.
    formulas = tuple(n.node._expr if isinstance(n, torch.SymInt) else n for n in layout)
    return _storage(tensor), formulas, tensor.dtype, tensor.is_conj()


def _tensors(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def _named(op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    return dict(zip((argument.name for argument in op._schema.arguments), args, strict=False), **kwargs)


def _is_strided(given: dict[str, Any]) -> bool:
    if "kernel_size" not in given and given.get("transposed") is not False:
        return False
    strides = tree_leaves(given.get("stride") or given.get("kernel_size"))
    return any(not isinstance(stride, int) or stride > 1 for stride in strides)


def _written(op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[torch.Tensor]:
    given = _named(op, args, kwargs)
    return _tensors([given.get(a.name) for a in op._schema.arguments if a.alias_info and a.alias_info.is_write])


def _as_view(op: Any) -> Any:
    """`transpose` for `transpose_`: a tensor whose shape was changed in place is just another view."""
    packet = getattr(aten, op.overloadpacket.__name__.removesuffix("_"))
    return getattr(packet, op._overloadname if op._overloadname in packet.overloads() else packet.overloads()[0])


def _is_mask(index: torch.Tensor | None) -> bool:
    return index is not None and index.dtype in (torch.bool, torch.uint8)


def _reads_values(op: Any, args: Sequence[Any]) -> bool:
    """Whether the values in a tensor reach Python, as a number or as a shape."""
    if op is aten.index.Tensor:
        return any(map(_is_mask, args[1]))
    return torch.Tag.data_dependent_output in op.tags or torch.Tag.dynamic_output_shape in op.tags


class Recorder(TorchDispatchMode):
    """Builds the graph, and follows which storages hold values that may differ in another call.

    With `fakes`, some sources are that mode's tensors and have symbolic sizes. Whatever depends on them is fake too,
    and the rest is still computed. The graph then holds symbolic numbers as plain arguments.
    """

    def __init__(self, sources: Sequence[Source], fakes: FakeTensorMode | None = None) -> None:
        super().__init__()
        self._fakes = fakes
        self._graph = fx.Graph()
        self._sources = sources
        self._placeholders = [self._graph.placeholder(f"source{i}") for i in range(len(sources))]
        self._constants: dict[fx.Node, torch.Tensor] = {}
        self._nodes: dict[tuple[Any, ...], fx.Node] = {}
        self._owners: dict[StorageWeakRef, fx.Node] = {}
        self._mutated: set[fx.Node] = set()
        self._mutates = False
        self._value_reads: list[str] = []
        self._varying = {_storage(source.tensor) for source in sources if not source.fixed}
        for source, node in zip(sources, self._placeholders, strict=True):
            self._nodes.setdefault(_identity(source.tensor), node)
            self._owners.setdefault(_storage(source.tensor), node)

    def note_read(self, name: str, tensors: Sequence[torch.Tensor]) -> None:
        """Notes that `name` handed the values of these tensors to Python."""
        if self._varies(tensors):
            self._value_reads.append(name)

    def _varies(self, tensors: Sequence[torch.Tensor]) -> bool:
        return any(_storage(tensor) in self._varying for tensor in tensors)

    def _node(self, tensor: torch.Tensor) -> fx.Node:
        key = _identity(tensor)
        if key not in self._nodes:
            if isinstance(tensor, FakeTensor):
                raise UnsupportedOperator("a tensor of variable size was made outside PyTorch's dispatcher")
            self.note_read("a view made outside PyTorch's dispatcher", [tensor])
            self._nodes[key] = self._constant(tensor)
        return self._nodes[key]

    def _constant(self, tensor: torch.Tensor) -> fx.Node:
        first = tensor.reshape(-1)[:1]
        if tensor.numel() and not tensor.is_complex() and bool((tensor == first).all()):
            options: dict[str, Any] = {"dtype": tensor.dtype, "device": tensor.device}
            return self._graph.call_function(aten.full.default, (list(tensor.shape), first.item()), options)
        for node, known in self._constants.items():
            if known.dtype == tensor.dtype and torch.equal(known, tensor):
                return self._graph.call_function(aten.clone.default, (node,))
        arguments = [*self._placeholders, *self._constants]
        with self._graph.inserting_after(arguments[-1]) if arguments else self._graph.inserting_before():
            node = self._graph.placeholder(f"constant{len(self._constants)}")
        self._constants[node] = tensor.detach().clone(memory_format=torch.contiguous_format)
        return self._graph.call_function(aten.clone.default, (node,))

    def _bind(self, result: Any, node: fx.Node) -> None:
        if isinstance(result, torch.Tensor):
            self._nodes[_identity(result)] = node
        elif isinstance(result, list | tuple):
            for i, item in enumerate(result):
                self._bind(item, self._graph.call_function(operator.getitem, (node, i)))

    def _run(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if self._fakes is None or not any(isinstance(leaf, _SYMBOLIC) for leaf in tree_leaves((args, kwargs))):
            return op(*args, **kwargs)
        if op is aten.convolution.default and args[6]:  # The fake transposed convolution omits this check.
            torch._check(args[0].shape[1] == args[1].shape[0])
        with self._fakes:
            result = op(*args, **kwargs)
        # A real tensor does not get what is written to it from here on, itself or through a fake view.
        aliased = _tensors((args, kwargs)) if op.is_view or op._schema.is_mutable else []
        self._varying.update(map(_storage, [*aliased, *_tensors(result)]))
        return result

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None) -> Any:
        kwargs = kwargs or {}
        if op is torch.ops.prim.device.default and isinstance(args[0], FakeTensor):
            return args[0].fake_device
        if self._value_reads and self._fakes is None:  # No graph can replace this call.
            return op(*args, **kwargs)
        inputs = _tensors((args, kwargs))
        if op is aten.index.Tensor and not self._varies([i for i in args[1] if _is_mask(i)]):
            args = (args[0], [p for i in args[1] for p in (i.nonzero().unbind(1) if _is_mask(i) else [i])])
        if op is aten.native_batch_norm.default and args[5] and args[3] is not None:
            op = aten._native_batch_norm_legit.default  # Only this one's schema says that it updates the statistics.
        if _reads_values(op, args):
            self.note_read(str(op.overloadpacket), inputs)
            return op(*args, **kwargs)  # Whatever comes out is a constant from here on.
        if op in (aten.lift_fresh.default, aten.detach.default, aten.detach_.default, aten.alias.default):
            return op(*args, **kwargs)
        if op.overloadpacket in _RESIZES:
            raise UnsupportedOperator(f"{op.overloadpacket} is not supported")

        node_args, node_kwargs = tree_map_only(torch.Tensor, self._node, (tuple(args), kwargs))
        result = self._run(op, args, kwargs)
        if not _tensors(result) and not op._schema.is_mutable:
            return result
        if torch.Tag.inplace_view in op.tags:
            op = _as_view(op)
        written = _written(op, args, kwargs) if op._schema.is_mutable else []
        self._mutates |= bool(written)
        self._mutated.update(self._owners[s] for s in map(_storage, written) if s in self._owners)
        if self._varies(inputs) or torch.Tag.nondeterministic_seeded in op.tags:
            self._varying.update(map(_storage, [*written, *_tensors(result)]))
        self._bind(result, self._graph.call_function(op, node_args, node_kwargs))
        return result

    def finish(self, outputs: Sequence[torch.Tensor]) -> Trace:
        """Ends the recording. Call it outside the mode."""
        results = [self._node(tensor) for tensor in outputs]
        mutated = [i for i, node in enumerate(self._placeholders) if node in self._mutated]
        self._graph.output([*results, *(self._placeholders[i] for i in mutated)])
        if self._mutates:
            return self._without_mutation(list(outputs), mutated)

        self._graph.eliminate_dead_code()
        used = [i for i, node in enumerate(self._placeholders) if node.users]
        constants = [tensor for node, tensor in self._constants.items() if node.users]
        for node in [*self._placeholders, *self._constants]:
            if not node.users:
                self._graph.erase_node(node)
        return Trace(self._graph, used, constants, mutated, list(outputs), self._value_reads)

    def _without_mutation(self, outputs: list[torch.Tensor], mutated: list[int]) -> Trace:
        """Replays the graph through PyTorch's functionalization, on copies of the sources that it writes to."""
        interpreter = fx.Interpreter(torch.nn.Module(), graph=self._graph)

        def replay(*tensors: torch.Tensor) -> Any:
            return interpreter.run(*(t.clone() if i in mutated else t for i, t in enumerate(tensors)))

        with Recorder(self._sources, self._fakes) as again:
            results = torch.func.functionalize(replay)(*(s.tensor for s in self._sources), *self._constants.values())
        if again._mutates:
            raise UnsupportedOperator("an in-place operator has no functional form")
        trace = again.finish(results)
        return Trace(trace.graph, trace.used, trace.constants, mutated, outputs, self._value_reads)


class _Watcher(torch.overrides.TorchFunctionMode):
    """Sees what the dispatcher does not: other ways out of a tensor, and whether a device was named."""

    _READERS = (torch.Tensor.tolist, torch.Tensor.numpy, torch.Tensor.__array__)
    _DRAWS = (torch.rand, torch.randn, torch.randint, torch.randperm)

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self._recorder = recorder
        self.cpu_draws: list[str] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None) -> Any:
        if func in self._READERS:
            self._recorder.note_read(f"Tensor.{func.__name__}", args[:1])
        elif func in (torch.tensor, torch.as_tensor) and args and isinstance(args[0], list | tuple):
            self._recorder.note_read(f"torch.{func.__name__}", _tensors(args[0]))
        elif func in self._DRAWS and (kwargs or {}).get("device") is None:
            self.cpu_draws.append(f"torch.{func.__name__}")
        return _STAND_INS.get(func, func)(*args, **(kwargs or {}))


def _one_hot(tensor: torch.Tensor, num_classes: int = -1) -> torch.Tensor:
    classes = int(tensor.max()) + 1 if num_classes < 0 else num_classes
    return (tensor.unsqueeze(-1) == torch.arange(classes)).long()


def _rrelu(x: torch.Tensor, lower: float, upper: float, training: bool, inplace: bool) -> torch.Tensor:
    if training:
        return torch.nn.functional.rrelu(x, lower, upper, training, inplace)
    return torch.nn.functional.leaky_relu(x, (lower + upper) / 2, inplace)


def _attention(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
    """Without a mask no row can be empty, and PyTorch's guard against one would only add kernels."""
    given = dict(zip(("attn_mask", "dropout_p", "is_causal"), args, strict=False), **kwargs)
    plain = given.get("attn_mask") is None and not given.get("dropout_p") and not given.get("enable_gqa")
    if not plain or query.dtype != torch.float32:
        with sdpa_kernel(SDPBackend.MATH):
            return torch.nn.functional.scaled_dot_product_attention(query, key, value, *args, **kwargs)
    scale = given.get("scale")
    scores = query @ key.transpose(-1, -2) * (query.shape[-1] ** -0.5 if scale is None else scale)
    if given.get("is_causal"):
        scores = scores.masked_fill(torch.arange(key.shape[-2]) > torch.arange(query.shape[-2])[:, None], -torch.inf)
    return scores.softmax(-1) @ value


_STAND_INS: dict[Any, Callable[..., Any]] = {
    torch.nn.functional.one_hot: _one_hot,  # It reads its input only to check it.
    torch.nn.functional.rrelu: _rrelu,  # It counts as random even when it draws nothing.
    torch.nn.functional.scaled_dot_product_attention: _attention,  # The model may have asked for a fused kernel.
}


@contextlib.contextmanager
def _plain_operators() -> Iterator[None]:
    """Switches off the CPU's fused paths for attention and recurrent layers, which Inductor cannot take apart."""
    before = torch.backends.mha.get_fastpath_enabled(), torch.backends.mkldnn.enabled
    torch.backends.mha.set_fastpath_enabled(False)
    torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
    try:
        with torch.no_grad(), sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(before[0])
        torch.backends.mkldnn.enabled = before[1]


def record(
    call: Callable[[], Sequence[torch.Tensor]], sources: Sequence[Source], fakes: FakeTensorMode | None = None
) -> Trace:
    """Runs `call`, which returns the tensors that matter."""
    recorder = Recorder(sources, fakes)
    watcher = _Watcher(recorder)
    # Many of the composite operators that are written in C++ would fix a symbolic size.
    with _plain_operators(), enable_python_dispatcher() if fakes else contextlib.nullcontext():
        with watcher, recorder:
            outputs = call()
        return replace(recorder.finish(outputs), cpu_draws=watcher.cpu_draws)
