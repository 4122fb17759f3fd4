"""One workload of a definition, as a loaded task. src/spec/definition.hpp describes the fields of its parts."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import safetensors.torch
import torch

from kettlecorn.worker import random_inputs
from kettlecorn.worker.calls import worker_call
from kettlecorn.worker.tasks import FunctionModel, LoadedTask, load_module, seed_everything

_data: dict[str, dict[str, torch.Tensor]] = {}  # by the file's path, as workloads write it
_filled: dict[str, set[str]] = {}  # for each workload, the outputs in which a call at a shrunk size left no zero


@dataclass
class Axis:
    name: str
    value: int | None
    expression: str
    description: str


@dataclass
class Tensor:
    name: str
    shape: list[str] | None
    dtype: str
    description: str

    def torch_dtype(self) -> torch.dtype:
        dtype = getattr(torch, "float4_e2m1fn_x2" if self.dtype == "float4_e2m1" else self.dtype, None)
        if not isinstance(dtype, torch.dtype):
            raise TypeError(f"`{self.name}` has the dtype {self.dtype!r}, which PyTorch does not know")
        return dtype


@dataclass
class Signature:
    suite: Literal["sol_execbench", "flashinfer"]
    op_type: str
    axes: list[Axis]
    inputs: list[Tensor]
    outputs: list[Tensor]
    constraints: list[str]
    input_function: str


@dataclass
class Input:
    kind: Literal["random", "scalar", "safetensors", "custom"]
    value: Any
    path: str
    key: str


@dataclass
class Workload:
    id: str
    axes: dict[str, int]
    inputs: dict[str, Input]


@dataclass
class DefinedCall:
    signature: Signature
    workload: Workload


@dataclass
class Styled:
    """A function whose solution says how it is called."""

    function: Callable[..., Any]
    takes_outputs: bool

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)


@worker_call
def take_data(path: str, descriptors: list[int]) -> None:
    with open(descriptors[0], "rb") as file:
        if path not in _data:
            _data[path] = safetensors.torch.load(file.read())


class _Sizes(dict[str, int]):
    """Of the axes. One that is computed may name any other."""

    def __init__(self, signature: Signature, variable: Mapping[str, Any]) -> None:
        super().__init__({axis.name: axis.value for axis in signature.axes if axis.value is not None}, **variable)
        self._expressions = {axis.name: axis.expression for axis in signature.axes if axis.expression}
        self.update({name: self[name] for name in self._expressions})

    def __missing__(self, name: str) -> int:
        return self.size(self._expressions[name])

    def evaluate(self, expression: str) -> Any:
        return eval(expression, {"__builtins__": {}}, self)

    def size(self, expression: str) -> int:
        size = self[expression] if expression in self else self.evaluate(expression)
        if size != int(size) or size < 0:
            raise ValueError(f"`{expression}` is {size}, which is no size")
        return int(size)

    def shape(self, tensor: Tensor) -> list[int]:
        return [self.size(axis) for axis in tensor.shape or []]

    def breaks(self, constraint: str) -> bool:
        try:
            return not self.evaluate(constraint)
        except (NameError, SyntaxError):  # it is about a tensor's values, or is prose
            return False


def _takes_outputs(function: Callable[..., Any], signature: Signature) -> bool:
    if isinstance(function, Styled):
        return function.takes_outputs
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # it is written in C++
        return False
    required = [one for one in parameters if one.default is one.empty and one.kind <= one.POSITIONAL_OR_KEYWORD]
    return len(required) == len(signature.inputs) + len(signature.outputs)


class DefinedModel(FunctionModel):
    """Gives one tensor, or a dictionary of several, in whichever way the function gives them."""

    def __init__(self, function: Callable[..., Any], signature: Signature, sizes: _Sizes, workload: str) -> None:
        super().__init__(function)
        self._filled = _filled.setdefault(workload, set())
        self._outputs = {output.name: (sizes.shape(output), output.torch_dtype()) for output in signature.outputs}
        self._takes_outputs = _takes_outputs(function, signature)
        self._are_zeroed = signature.suite == "sol_execbench"
        self._ready: list[torch.Tensor] = []

    def _allocate(self, device: torch.device | str | None) -> list[torch.Tensor]:
        """On meta tensors, an output that must be filled is left empty, so that a grid too small for it is found."""
        on_meta = torch.device(device or "cpu").type == "meta"
        return [
            (torch.zeros if self._are_zeroed and not (on_meta and name in self._filled) else torch.empty)(
                shape, dtype=dtype, device=device
            )
            for name, (shape, dtype) in self._outputs.items()
        ]

    def note_filled(self, outputs: list[torch.Tensor]) -> None:
        for name, output in zip(self._outputs, outputs, strict=False):
            if self._takes_outputs and name not in self._filled and output.element_size() > 1 and output.all():
                self._filled.add(name)

    def prepare_outputs(self, device: str) -> None:
        """For the next call, whose time is not to include them."""
        self._ready = self._allocate(device) if self._takes_outputs else []

    def _named(self, result: Any) -> Any:
        """What does not fit is left as it is, so that the comparison says how it differs."""
        if isinstance(result, Mapping):
            return {name: result[name] for name in self._outputs if name in result}
        values = result if isinstance(result, list | tuple) else [result]
        return dict(zip(self._outputs, values, strict=True)) if len(values) == len(self._outputs) else result

    def forward(self, *inputs: Any) -> Any:
        device = next((value.device for value in inputs if isinstance(value, torch.Tensor)), None)
        if self._takes_outputs:
            result, self._ready = self._ready or self._allocate(device), []
            self.function(*inputs, *result)
        else:
            result = self.function(*inputs)
        named = self._named(result)
        if not isinstance(named, dict):
            return named
        for name, value in named.items():
            if isinstance(value, int | float):
                named[name] = torch.tensor(value, dtype=self._outputs[name][1], device=device)
        return next(iter(named.values())) if len(named) == len(self._outputs) == 1 else named


class DefinedReference(DefinedModel):
    """Answers follow the definition, so a reference that contradicts it would have them refused."""

    _is_checked = False  # only once, since it is later run in wider types to measure its rounding

    def forward(self, *inputs: Any) -> Any:
        result = super().forward(*inputs)
        if self._is_checked:
            return result
        named = result if isinstance(result, dict) else dict.fromkeys(self._outputs, result)
        for name, (shape, dtype) in self._outputs.items():
            value = named.get(name)
            if not isinstance(value, torch.Tensor) or dtype == torch.float4_e2m1fn_x2:
                continue
            if (value.dtype, list(value.shape)) != (dtype, shape):
                found = f"{value.dtype} {list(value.shape)}"
                raise TypeError(f"the output `{name}` is defined as {dtype} {shape}, and the reference gives {found}")
        self._is_checked = True
        return result


class DefinedTask(LoadedTask):
    def __init__(self, source: str, entry_point: str, call: DefinedCall, shrunk: Mapping[str, Any]) -> None:
        """`shrunk` replaces some of the workload's axes."""
        self._signature, self._sources, self._workload = call.signature, call.workload.inputs, call.workload.id
        full = _Sizes(call.signature, call.workload.axes)
        self._sizes = _Sizes(call.signature, {**call.workload.axes, **shrunk})
        for constraint in call.signature.constraints:
            if self._sizes.breaks(constraint) and not full.breaks(constraint):
                raise ValueError(f"at the shrunk sizes, `{constraint}` does not hold")
        seed_everything(0)
        super().__init__(load_module(source, "task"), entry_point)
        for name in filter(None, (entry_point, call.signature.input_function)):
            if not hasattr(self.module, name):
                raise NameError(f"the reference does not define `{name}`")

    @property
    def is_function(self) -> bool:
        return True

    def wrap(self, function: Callable[..., Any]) -> torch.nn.Module:
        is_reference = function is getattr(self.module, self.entry_point)
        return (DefinedReference if is_reference else DefinedModel)(
            function, self._signature, self._sizes, self._workload
        )

    def inputs(self, seed: int) -> list[Any]:
        seed_everything(seed)
        given = {name: source.value for name, source in self._sources.items() if source.kind == "scalar"}
        if any(source.kind == "custom" for source in self._sources.values()):
            make = getattr(self.module, self._signature.input_function)
            made = make({**self._sizes, **given}, torch.get_default_device())
            for name in (name for name, source in self._sources.items() if source.kind == "custom"):
                if name not in made:
                    raise KeyError(f"`{self._signature.input_function}` does not make the custom input `{name}`")
                given[name] = made[name]
        return [given[one.name] if one.name in given else self._input(one) for one in self._signature.inputs]

    def _input(self, tensor: Tensor) -> Any:
        shape, dtype, source = self._sizes.shape(tensor), tensor.torch_dtype(), self._sources.get(tensor.name)
        if source is not None and source.kind == "safetensors":
            return self._stored(tensor.name, source, shape, dtype)
        if tensor.shape is None:
            with torch.device("cpu"):
                return random_inputs.plain([], dtype).item()
        if self._signature.op_type == "sampling" and tensor.name == "probs":
            return random_inputs.probabilities(shape).to(dtype)
        if self._signature.suite == "sol_execbench":
            return random_inputs.by_name(tensor.name, tensor.description, shape, dtype)
        return random_inputs.plain(shape, dtype)

    @staticmethod
    def _stored(name: str, source: Input, shape: list[int], dtype: torch.dtype) -> torch.Tensor:
        if torch.get_default_device().type == "meta":
            return torch.empty(shape, dtype=dtype)
        if source.key not in _data[source.path]:
            raise LookupError(f"{source.path} has no tensor {source.key!r}, for the input `{name}`")
        stored = _data[source.path][source.key]
        if (list(stored.shape), stored.dtype) != (shape, dtype):
            found = f"{stored.dtype} {list(stored.shape)}"
            raise ValueError(f"the input `{name}` is {dtype} {shape}, and {source.path} has {found}")
        return stored.clone()
