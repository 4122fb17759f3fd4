"""Takes a model's inputs and outputs apart into tensors and the structure around them."""

import base64
import dataclasses
import io
import pickle
from collections.abc import Mapping, Sequence
from typing import Any

import numpy
import torch

from kettlecorn.worker.judge.mailbox import dtype_name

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
class Inputs:
    """The arguments of `forward`. The frame is a pickle without its tensors; it only ever goes to a candidate."""

    frame: str
    tensors: list[torch.Tensor]

    @staticmethod
    def of(arguments: Sequence[Any]) -> "Inputs":
        frame = io.BytesIO()
        pickler = _Pickler(frame)
        pickler.dump(arguments)
        return Inputs(base64.b64encode(frame.getvalue()).decode(), pickler.tensors)

    def arguments(self) -> list[Any]:
        return list(_Unpickler(base64.b64decode(self.frame), self.tensors).load())

    def with_tensors(self, tensors: Sequence[torch.Tensor]) -> "Inputs":
        return Inputs(self.frame, list(tensors))


@dataclasses.dataclass
class Outputs:
    """What `forward` returned: one node for each container and leaf, and a tensor for each node that has a `shape`."""

    nodes: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    tensors: list[torch.Tensor] = dataclasses.field(default_factory=list)

    @staticmethod
    def of(value: Any) -> "Outputs":
        outputs = Outputs()
        outputs._visit(value, "output", 0)
        return outputs

    def _add(self, path: str, kind: str, tensor: torch.Tensor | None = None) -> None:
        self.nodes.append({"path": path, "kind": kind})
        if tensor is not None:
            self.nodes[-1].update(shape=list(tensor.shape), dtype=dtype_name(tensor.dtype), device=tensor.device.type)
            self.tensors.append(tensor)

    def _visit(self, value: Any, path: str, depth: int) -> None:
        children: list[tuple[str, Any]] = []
        if type(value) in (torch.Tensor, torch.nn.Parameter):
            self._add(path, "a tensor", value.detach() if value.layout == torch.strided else value.to_dense())
        elif isinstance(value, torch.Tensor):
            self._add(path, "a tensor subclass")  # touching it could run its code after the call has ended
        elif isinstance(value, numpy.ndarray | numpy.generic):
            self._add(path, "a numpy array", torch.from_numpy(numpy.array(value)))
        elif isinstance(value, bool | int | float):
            dtype = torch.float64 if isinstance(value, float) else None
            self._add(path, f"a Python {type(value).__name__}", torch.tensor(value, dtype=dtype, device="cpu"))
        elif value is None or isinstance(value, str | torch.dtype):
            self._add(path, repr(value)[:200])
        elif isinstance(value, list | tuple):
            self._add(path, f"a {'list' if isinstance(value, list) else 'tuple'} of {len(value)}")
            children = [(f"[{index}]", item) for index, item in enumerate(value)]
        elif isinstance(value, Mapping):
            self._add(path, f"a dict with the keys {sorted(map(repr, value))}")
            children = sorted(((f"[{key!r}]", item) for key, item in value.items()), key=lambda child: child[0])
        else:
            self._add(path, f"a {type(value).__name__}")
            children = [(f".{name}", item) for name, item in _fields_of(value)]
        for suffix, child in children if depth < MAX_DEPTH else ():
            self._visit(child, path + suffix, depth + 1)


def _fields_of(value: Any) -> list[tuple[str, Any]]:
    if dataclasses.is_dataclass(value):
        return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    return sorted((name, item) for name, item in getattr(value, "__dict__", {}).items() if not name.startswith("_"))
