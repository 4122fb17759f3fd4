"""Traces a task and runs Inductor on the trace. It reports facts; src/inductor decides what to make of them."""

import contextlib
import gc
import hashlib
import inspect
import pickle
import random
from dataclasses import dataclass, field, replace
from types import ModuleType

import numpy
import torch
from torch import nn

from kettlecorn.private_torch import half_products, inductor_codegen
from kettlecorn.private_torch.inductor_sizes import Sizes, shape_at, shape_text
from kettlecorn.private_torch.inductor_templates import FLOAT32_PRODUCTS
from kettlecorn.private_torch.inductor_trace import Source, Trace, record
from kettlecorn.worker.calls import worker_call
from kettlecorn.worker.judge import weights
from kettlecorn.worker.judge.setup import DTYPES
from kettlecorn.worker.lower_constructor import (
    ClassArgument,
    Setting,
    changeable_settings,
    holds_numpy_draws,
    inherited_parameters,
    watch_construction,
)
from kettlecorn.worker.lower_mode import ModeOwner, mode_owners, module_paths, plain_numbers, switch_mode, watch_mode
from kettlecorn.worker.lower_values import (
    Parameter,
    Path,
    Value,
    describe,
    element_literals,
    literal,
    map_tensors,
    tensor_paths,
    with_own_tensors,
)
from kettlecorn.worker.tasks import import_common_packages, load_task, separate_state

_SEED = 0
_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000  # Nearly all that lowering makes stays in use until the worker ends.


# src/inductor/trace.hpp and sizes.hpp say what the fields of these three mean.
@dataclass
class TensorFacts:
    shape: list[int]
    dtype: str
    path: Path = field(default_factory=list)
    elements: list[str] = field(default_factory=list)


@dataclass
class TraceFacts:
    entry_point: str
    constructor_functions: list[str]
    constructor_calls: list[dict[str, str]]
    inherited_parameters: list[Parameter]
    constructor_draws: bool
    settings: list[Setting]
    class_arguments: list[ClassArgument]
    forward: str
    parameters: list[Parameter]
    inputs: list[TensorFacts]
    state: list[TensorFacts]
    constants: list[TensorFacts]
    used: list[int]
    mutated: list[int]
    replaced: list[int]
    output: Value
    output_count: int
    rearranges: bool
    operator_count: int
    strided_count: int
    symbols: list[str]
    ops: list[str]
    random_ops: list[str]
    cpu_draws: list[str]
    other_randomness: bool
    value_reads: list[str]
    late_state: list[str]
    behaviour: str
    mode_owners: list[ModeOwner]
    task_reads_mode: bool


@dataclass
class VariableSizes:
    definitions: dict[str, str]
    conditions: list[str]
    shapes: list[list[str]]
    second_shapes: list[list[int]]
    single_shapes: list[list[int]]
    other_batches: list[int]


@dataclass
class _Traced:
    """What `trace` leaves for `generate`."""

    trace: Trace
    arguments: list[torch.Tensor]  # what the graph takes
    inputs: list[torch.Tensor]
    sizes: Sizes | None


_traced: list[_Traced] = []


def _other_generators() -> bytes:
    return pickle.dumps((random.getstate(), numpy.random.get_state()))


def _tensor_facts(tensor: torch.Tensor) -> TensorFacts:
    return TensorFacts(list(tensor.shape), str(tensor.dtype))


def _parameter_facts(parameter: inspect.Parameter, value: Value, given: bool) -> Parameter:
    default = "" if parameter.default is parameter.empty else literal(parameter.default) or "None"
    return Parameter(parameter.name, parameter.kind.name, default, given, value)


def _forward_name(model: nn.Module, module: ModuleType) -> str:
    """The qualified name of the function whose signature `forward` has, if the task's file defines it."""
    replaced = getattr(vars(model).get("forward"), "__func__", None)
    code = getattr(inspect.unwrap(replaced or type(model).forward), "__code__", None)
    return code.co_qualname if code and code.co_filename == module.__file__ else ""


def _is_rearranged(tensor: torch.Tensor) -> bool:
    return not tensor.is_contiguous() or tensor.nbytes != tensor.untyped_storage().nbytes()


def _same_values(old: torch.Tensor, new: torch.Tensor | None) -> bool:
    if new is None or type(new) not in (torch.Tensor, nn.Parameter):  # gone, or of a variable size
        return new is old
    return new is old or (new.dtype == old.dtype and torch.equal(new, old))


def _prepare(model: nn.Module, dtype: torch.dtype, train: bool, other_mode: bool) -> None:
    """Leaves a model that has just been built as the judge does."""
    separate_state(model)
    if train:
        model.train()
    if other_mode:
        switch_mode(model, not train)
    if dtype != torch.float32:
        half_products.widen_where_slow()
        weights.convert_model(model, "cpu", dtype)


@worker_call
def trace(
    source: str,
    entry_point: str,
    largest_constant: int,
    precision: str,
    train: bool,
    other_mode: bool,
    trials: list[list[list[int]]],
) -> TraceFacts:
    """Builds the task's model and records one call of it. Constants of up to `largest_constant` elements are sent.

    `trials` has a list for each axis of each input. The axis is traced as a symbol if that holds other sizes to try.
    With `other_mode`, every layer is in the mode that `train` does not give it.
    """
    task = load_task(source, entry_point)
    inherited, inherited_values = inherited_parameters(task, source, _SEED)
    with watch_construction(task, source) as construction:
        model = task.build(_SEED)
    draws = construction.draws or holds_numpy_draws(task, model, _SEED)
    _prepare(model, DTYPES[precision], train, other_mode)
    modules = module_paths(model)
    settings = changeable_settings(model, task.module, source)
    signature = inspect.signature(model.forward)
    bound = signature.bind(*with_own_tensors(task.inputs(_SEED)))
    given, args = set(bound.arguments), bound.args
    bound.apply_defaults()
    inputs: list[torch.Tensor] = []
    parameters = [
        _parameter_facts(parameter, describe(bound.arguments[name], inputs, task.module), name in given)
        for name, parameter in signature.parameters.items()
    ]

    for tensor in inputs:
        tensor.data = weights.convert(tensor.data, "cpu", DTYPES[precision])
    input_facts = [_tensor_facts(tensor) for tensor in inputs]
    sizes = Sizes() if trials else None
    if sizes:
        fakes = {id(x): sizes.stand_in(x, axes) for x, axes in zip(inputs, trials, strict=True)}
        inputs, args = list(fakes.values()), map_tensors(lambda x: fakes.pop(id(x)), args)
        if fakes:  # The model would see this one's real sizes, and no condition would record that.
            raise TypeError("a tensor in a default value or in an object cannot have variable sizes")

    def saved_state() -> dict[str, int]:
        return {name: id(tensor) for name, tensor in model.state_dict(keep_vars=True).items()}

    lazy = [name for name, tensor in model.state_dict(keep_vars=True).items() if nn.parameter.is_lazy(tensor)]
    state = [(path, tensor) for path, tensor in tensor_paths(model) if not nn.parameter.is_lazy(tensor)]
    saved, generators = saved_state(), _other_generators()
    saved_ids = set(saved.values())
    sources = [Source(tensor) for tensor in inputs]
    sources += [Source(t, fixed=id(t) not in saved_ids and not t.is_floating_point()) for _, t in state]
    state_facts = [replace(_tensor_facts(tensor), path=path) for path, tensor in state]
    examples = [torch.empty_like(source.tensor, device="meta") for source in sources]
    output = Value("literal")

    def call() -> list[torch.Tensor]:
        nonlocal output
        tensors: list[torch.Tensor] = []
        output = describe(model(*args), tensors, task.module)
        return tensors

    with sizes.noting_comparisons(task.module.__file__) if sizes else contextlib.nullcontext(), watch_mode() as reads:
        traced = record(call, sources, sizes.mode if sizes else None)
    if sizes:
        sizes.settle()
    arguments = [*(examples[i] for i in traced.used), *traced.constants]
    _traced[:] = [_Traced(traced, arguments, examples[: len(inputs)], sizes)]
    after = {repr(path): tensor for path, tensor in tensor_paths(model)}
    replaced = [i for i, (path, old) in enumerate(state, len(inputs)) if not _same_values(old, after.get(repr(path)))]
    owners = mode_owners(modules, reads)
    behaviour = [str(traced.graph), plain_numbers(modules), sizes and sizes.assumptions()] if owners else []
    return TraceFacts(
        entry_point=task.entry_point,
        constructor_functions=sorted(construction.functions),
        constructor_calls=[inherited_values] if inherited else construction.constructor_calls,
        inherited_parameters=inherited,
        constructor_draws=draws,
        settings=settings,
        class_arguments=construction.class_arguments,
        forward=_forward_name(model, task.module),
        parameters=parameters,
        inputs=input_facts,
        state=state_facts,
        constants=[
            replace(_tensor_facts(t), elements=element_literals(t) if t.numel() <= largest_constant else [])
            for t in traced.constants
        ],
        used=traced.used,
        mutated=traced.mutated,
        replaced=replaced,
        output=output,
        output_count=len(traced.outputs),
        rearranges=not sizes and any(map(_is_rearranged, traced.outputs)),
        operator_count=len(traced.operators()),
        strided_count=traced.strided_count(),
        symbols=[symbol.name for symbol in sizes.free()] if sizes else [],
        ops=traced.operator_names(),
        random_ops=traced.random_operator_names(),
        cpu_draws=traced.cpu_draws,
        other_randomness=generators != _other_generators(),
        value_reads=traced.value_reads,
        late_state=lazy + [name for name in saved_state() if name not in saved],
        behaviour=hashlib.sha256(repr(behaviour).encode()).hexdigest(),
        mode_owners=owners,
        task_reads_mode=task.module.__file__ in reads.files,
    )


@worker_call
def generate(copy_outputs: bool, allows_tf32: bool) -> str:
    """Inductor's module for the last trace."""
    traced = _traced[0]
    FLOAT32_PRODUCTS.set("tf32" if allows_tf32 else "ieee")
    return inductor_codegen.generate(traced.trace.graph, traced.arguments, copy_outputs, traced.sizes)


@worker_call
def variable_sizes(batch_of_one: bool) -> VariableSizes:
    """The input shapes for which the last module is right, and a second one in which every free symbol differs.

    With `batch_of_one`, they include batches of 1 where nothing known forbids it, and `single_shapes` has those.
    """
    sizes, inputs = _traced[0].sizes, _traced[0].inputs
    assert sizes, "the last trace had no symbols"
    second = sizes.settle()
    single = sizes.batches_at_one(inputs) if batch_of_one else {}
    return VariableSizes(
        definitions=sizes.definitions(),
        conditions=sizes.conditions(single),
        shapes=[shape_text(tensor) for tensor in inputs],
        second_shapes=[shape_at(tensor, second) for tensor in inputs],
        single_shapes=[shape_at(tensor, single) for tensor in inputs] if 1 in single.values() else [],
        other_batches=sizes.other_sizes(next(tensor for tensor in inputs if tensor.dim()).shape[0]),
    )


@worker_call
def helper_source() -> str:
    return inductor_codegen.helper_source()


def warm_up() -> None:
    """Lowers a small model, so that workers inherit what Inductor imports and builds on first use."""
    torch.set_num_threads(1)
    import_common_packages()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    layers = [nn.Conv1d(2, 4, 3), nn.BatchNorm1d(4), nn.GELU(), nn.Linear(10, 9), nn.LayerNorm(9), nn.Softmax(-1)]
    model, x = nn.Sequential(*layers).eval(), torch.ones(2, 2, 12)
    tensors = [x, *model.parameters(), *model.buffers()]
    traced = record(lambda: [model(x).relu_().transpose(0, 1).flatten()], [Source(tensor) for tensor in tensors])
    inductor_codegen.generate(traced.graph, [tensors[i] for i in traced.used])
    sizes = Sizes()
    x = sizes.stand_in(x, [[3], [], []])
    traced = record(lambda: [model[0](x).softmax(1)], [Source(tensor) for tensor in [x, *tensors[1:3]]], sizes.mode)
    inductor_codegen.generate(traced.graph, [x, *tensors[1:3]], sizes=sizes)
