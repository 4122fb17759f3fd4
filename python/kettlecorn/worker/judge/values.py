"""Takes a model's inputs and outputs apart into tensors and the structure around them."""

import base64
import collections
import dataclasses
import hashlib
import io
import pickle
import types
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy
import torch

from kettlecorn.private_torch.dispatch import is_wrapper, tensors_in
from kettlecorn.worker.judge.shared_buffer import Layout, dtype_name

MAX_DEPTH = 16


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.tensors: list[torch.Tensor] = []
        self._places: dict[int, int] = {}

    def persistent_id(self, value: Any) -> int | None:
        if not isinstance(value, torch.Tensor) or value.layout != torch.strided:
            return None
        if self._places.setdefault(id(value), len(self.tensors)) == len(self.tensors):
            self.tensors.append(value.detach())
        return self._places[id(value)]


class _Unpickler(pickle.Unpickler):
    def __init__(self, frame: bytes, tensors: list[torch.Tensor]) -> None:
        super().__init__(io.BytesIO(frame))
        self._tensors = tensors

    def persistent_load(self, place: int) -> torch.Tensor:
        return self._tensors[place]


@dataclasses.dataclass
class Backward:
    """What a call differentiates. src/judge/session.hpp describes the fields."""

    outputs: list[int]
    inputs: list[int]
    parameters: list[str]
    parameter_layout: Layout
    layout: str = "dense"  # or as after a transposition, "transposed"; or after a sum over the first axis, "expanded"


@dataclasses.dataclass
class Inputs:
    """The arguments of `forward`. The frame is a pickle without its tensors; it only ever goes to a candidate."""

    frame: str
    tensors: list[torch.Tensor]  # the output gradients are last
    backward: Backward | None = None

    @staticmethod
    def of(arguments: Sequence[Any]) -> "Inputs":
        frame = io.BytesIO()
        pickler = _Pickler(frame)
        pickler.dump(arguments)
        return Inputs(base64.b64encode(frame.getvalue()).decode(), pickler.tensors)

    def arguments(self) -> list[Any]:
        return list(_Unpickler(base64.b64decode(self.frame), self.tensors).load())

    def with_tensors(self, tensors: Sequence[torch.Tensor]) -> "Inputs":
        return Inputs(self.frame, list(tensors), self.backward)

    def count_arguments(self) -> int:
        """How many of the tensors are no output gradients."""
        return len(self.tensors) - (len(self.backward.outputs) if self.backward else 0)

    def aliases(self, indices: Iterable[int]) -> dict[int, torch.Tensor]:
        """Taken before a call, they show what it writes, and keep their shapes whatever it does to its arguments."""
        return {index: self.tensors[index].detach() for index in indices if index < len(self.tensors)}


@dataclasses.dataclass
class SentInputs:
    """Inputs whose tensors lie in the shared buffer."""

    frame: str
    layout: Layout
    strides: list[list[int]]
    written: list[int]  # those that a call must write to
    refill: bool  # they go into the tensors of the last call
    backward: Backward | None


@dataclasses.dataclass
class OutputNode:
    path: str
    kind: str
    shape: list[int] | None = None
    dtype: str = ""
    device: str = ""
    is_subclass: bool = False
    is_input: bool = False
    is_gradient: bool = False
    is_missing: bool = False


@dataclasses.dataclass
class Outputs:
    """What `forward` returned: one node for each container and leaf, and a tensor for each node that has a `shape`."""

    nodes: list[OutputNode] = dataclasses.field(default_factory=list)
    tensors: list[torch.Tensor] = dataclasses.field(default_factory=list)
    is_expected: bool = False

    @staticmethod
    def of(value: Any, keeps_graph: bool = False, is_expected: bool = False) -> "Outputs":
        outputs = Outputs(is_expected=is_expected)
        outputs._visit(value, "output", ())
        outputs.tensors = [tensor if keeps_graph else tensor.detach() for tensor in outputs.tensors]
        return outputs

    @staticmethod
    def expected(value: Any, keeps_graph: bool = False) -> "Outputs":
        """Of a reference. Raises if a part cannot be read, since any answer would pass for that."""
        return Outputs.of(value, keeps_graph, is_expected=True)

    def add_gradient(self, name: str, gradient: torch.Tensor, is_missing: bool) -> None:
        self._visit(gradient, f"{name}.grad", ())
        self.nodes[-1].is_gradient, self.nodes[-1].is_missing = True, is_missing

    def gradients(self) -> list[torch.Tensor]:
        nodes = (node for node in self.nodes if node.shape is not None)
        return [tensor for node, tensor in zip(nodes, self.tensors, strict=True) if node.is_gradient]

    def with_written(self, inputs: Mapping[int, torch.Tensor]) -> "Outputs":
        """Adds the inputs that a call must write to, which are compared like what it returns."""
        for index, tensor in inputs.items():
            self._add(f"inputs[{index}]", "an input", tensor).is_input = True
        return self

    def _cannot_read(self, path: str, what: str) -> None:
        if self.is_expected:
            raise TypeError(f"{path} is {what}, whose values cannot be compared")

    def _add(self, path: str, kind: str, tensor: torch.Tensor | None = None) -> OutputNode:
        node = OutputNode(path, kind)
        self.nodes.append(node)
        if tensor is not None:
            node.shape, node.dtype, node.device = list(tensor.shape), dtype_name(tensor.dtype), tensor.device.type
            self.tensors.append(tensor)
        return node

    def _visit(self, value: Any, path: str, outer: tuple[int, ...]) -> None:
        children: list[tuple[str, Any]] = []
        if self.is_expected and isinstance(value, torch.Tensor):
            if is_wrapper(value):
                self._cannot_read(path, f"a {type(value).__name__}")
            value = value if type(value) is torch.Tensor else torch.Tensor.as_subclass(value, torch.Tensor)
        if type(value) in (torch.Tensor, torch.nn.Parameter):
            self._add(path, "a tensor", value.to_dense())
        elif isinstance(value, torch.Tensor):
            self._add(path, "a tensor subclass").is_subclass = True  # reading it could run its code after the call
        elif isinstance(value, numpy.ndarray | numpy.generic):
            self._add(path, "a numpy array", torch.from_numpy(numpy.array(value)))
        elif isinstance(value, bool | int | float | complex):
            dtype = None if isinstance(value, int) else torch.float64 if isinstance(value, float) else torch.complex128
            self._add(path, f"a Python {type(value).__name__}", torch.tensor(value, dtype=dtype, device="cpu"))
        elif value is None or isinstance(value, str | bytes | range | torch.dtype):
            self._add(path, _brief(repr(value)))
        elif isinstance(value, set | frozenset) and all(isinstance(item, str | int | float) for item in value):
            self._add(path, _brief(f"a set of {sorted(map(repr, value))}"))
        elif id(value) in outer:
            self._add(path, f"the {type(value).__name__} that holds it")
        elif isinstance(value, list | tuple | collections.deque):
            sort = "list" if isinstance(value, list) else "tuple" if isinstance(value, tuple) else "deque"
            self._add(path, f"a {sort} of {len(value)}")
            children = [(f"[{index}]", item) for index, item in enumerate(value)]
        elif isinstance(value, Mapping):
            self._add(path, f"a dict with the keys {sorted(map(repr, value))}")
            children = sorted(((f"[{key!r}]", item) for key, item in value.items()), key=lambda child: child[0])
        else:
            self._add(path, f"a {type(value).__name__}")
            children = [(f".{name}", item) for name, item in _fields_of(value)]
            if not children and isinstance(value, Iterable | torch.Future):
                self._cannot_read(path, f"a {type(value).__name__}")
        if children and len(outer) == MAX_DEPTH:
            return self._cannot_read(path, f"nested more than {MAX_DEPTH} deep")
        for suffix, child in children:
            self._visit(child, path + suffix, (*outer, id(value)))


def _brief(text: str) -> str:
    return text if len(text) <= 200 else f"{text[:160]}… ({hashlib.sha256(text.encode()).hexdigest()[:16]})"


def _fields_of(value: Any) -> list[tuple[str, Any]]:
    if dataclasses.is_dataclass(value):
        return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    slots = [name for owner in type(value).__mro__ for name, item in vars(owner).items() if _is_slot(owner, item)]
    held = {name: getattr(value, name) for name in slots if hasattr(value, name)} | dict(getattr(value, "__dict__", {}))
    return [(name, held[name]) for name in sorted(held) if not name.startswith("_") or tensors_in(held[name])]


def _is_slot(owner: type, attribute: Any) -> bool:
    return "__slots__" in vars(owner) and isinstance(attribute, types.MemberDescriptorType)
