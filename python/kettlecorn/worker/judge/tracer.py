"""Records who wrote to which memory during a call: PyTorch, a kernel, or something that we did not see.

Every storage has a digest from its last known write. One that is new to us, or whose digest has changed, was written
unobserved, as by numpy, by another thread or with dispatch disabled. The executable draws the conclusions.
"""

import contextlib
import functools
import math
import sys
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import torch

from kettlecorn.executor.kernel import Flow
from kettlecorn.private_torch.autograd import Caller, caller_of_operator
from kettlecorn.private_torch.dispatch import Operator, OperatorMode, tensors_in, unobserved
from kettlecorn.worker.judge import instruments
from kettlecorn.worker.judge.cost import OperatorCall
from kettlecorn.worker.judge.gradients import run_backward
from kettlecorn.worker.judge.memory import FILLED, UNINITIALISED, has_memory
from kettlecorn.worker.judge.values import Inputs, Outputs

MAX_EVENTS = 30_000
_SAMPLE = 256
_ALIKE = 5e-3
_LEAST_RESEMBLANCE = 0.5  # that is reported
_TINY_BYTES = 128
LOWEST_ADDRESS = 2**40
_LARGEST_TABLE = 4096
_BLANK = (UNINITIALISED | FILLED | {"zero_", "fill_"}) - {"clone"}

to_list = torch.Tensor.tolist  # before the monitor hooks it


@dataclass
class Write:
    memory: int
    whole: bool = False
    fresh: bool = False
    bits: int = 0


@dataclass
class Event:
    kind: Literal["operator", "kernel", "native", "unseen", "join"]
    call: OperatorCall = field(default_factory=OperatorCall)
    numbers: str = ""
    line: int = 0
    side_stream: bool = False
    reads: list[int] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    resembles: list[tuple[int, float]] = field(default_factory=list)
    computes: bool = False
    narrowest: int = 0
    foreign: list[str] = field(default_factory=list)
    tiny: bool = False
    caller: Caller = "code"
    node: int = -1


@dataclass
class Trace:
    """src/judge/trace.hpp describes the fields, and those of its events."""

    inputs: list[int] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    output_gradients: list[int] = field(default_factory=list)
    gradients: list[int] = field(default_factory=list)
    weights: dict[str, int] = field(default_factory=dict)
    channels: dict[str, int] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    complete: bool = False


class TooManyOperations(BaseException):
    """Not an Exception, so that a candidate's fallback does not catch it."""


@dataclass
class _Memory:
    id: int
    storage: weakref.ref[torch.UntypedStorage]
    digest: int | None = None
    blank: bool = False  # it was only allocated or filled


def candidate_line() -> int:
    """The line of the candidate's file that is running, or 0."""
    frame: Any = sys._getframe()
    while frame and frame.f_globals.get("__name__") != "candidate":
        frame = frame.f_back
    return int(frame.f_lineno) if frame else 0


@functools.lru_cache(16)
def _places(count: int) -> torch.Tensor:
    return torch.arange(_SAMPLE, device="cpu") * 2654435761 % count


def _sample(tensor: torch.Tensor) -> torch.Tensor:
    tensor = instruments.on_host_if_small(tensor)
    words = tensor.view(torch.uint8) if tensor.element_size() == 1 else tensor  # `take` knows no 8-bit floats
    return words.take(_places(tensor.numel()).to(tensor.device)).cpu().view(tensor.dtype).double()


class _SampledOutputs:
    """The outputs of one size. A loop may return a thousand, each of which every step's result is compared with."""

    def __init__(self, outputs: dict[int, torch.Tensor]) -> None:
        self._numbers = list(outputs)
        self._samples = torch.stack([_sample(output) for output in outputs.values()])
        sizes = self._samples.nan_to_num(0, 0, 0).abs()
        self._bounds = _ALIKE * (sizes + sizes.square().mean(1, keepdim=True).sqrt())

    def resembling(self, sample: torch.Tensor) -> list[tuple[int, float]]:
        """Outputs, each with the share of the sample that would have passed for its own."""
        is_close = (self._samples - sample).abs_().le(self._bounds).logical_or_(self._samples == sample)
        shares = is_close.sum(1) / _SAMPLE
        rows = to_list((shares >= _LEAST_RESEMBLANCE).nonzero()[:, 0])
        return [(self._numbers[row], float(shares[row])) for row in rows]


def _covers_storage(tensor: torch.Tensor) -> bool:
    sizes = sorted((stride, size) for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1)
    dense = all(stride == math.prod(size for _, size in sizes[:place]) for place, (stride, _) in enumerate(sizes))
    return dense and tensor.nbytes >= tensor.untyped_storage().nbytes()


def _holds_addresses(tensor: torch.Tensor) -> bool:
    """A table of pointers, as a grouped matrix product takes."""
    is_table = tensor.dtype in (torch.int64, torch.uint64) and 0 < tensor.numel() <= _LARGEST_TABLE
    return is_table and all(LOWEST_ADDRESS <= value < 2**48 for value in to_list(tensor.reshape(-1)))


def _through_scratch(flows: list[Flow], flow: Flow) -> Flow:
    """A kernel may read back what it stored to another of its arguments."""
    sources, computes = set(flow["sources"]), flow["computes"]
    for other in flows * len(flows):
        if other["target"] in sources:
            sources.update(other["sources"])
            computes = computes or other["computes"]
    return {**flow, "sources": sorted(sources), "computes": computes}


class Tracer(OperatorMode):
    """Outside `recording` it only learns which storages exist."""

    def __init__(self) -> None:
        super().__init__()
        self.numbers_vary = False  # the task passes plain numbers that differ from call to call
        self._known: dict[int, _Memory] = {}
        self._next_id = 0
        self._events: list[Event] | None = None
        self._samples: dict[int, list[tuple[Event, torch.Tensor]]] = {}  # by the number of elements
        self._output_sizes: set[int] = set()
        self._captured: list[tuple[Event, list[torch.Tensor], list[torch.Tensor]]] | None = None

    def execute(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return operator.run(*args, **kwargs)

    def before_event(self) -> None:
        """Called before PyTorch or Triton runs anything."""

    def on_side_stream(self) -> bool:
        return False

    @property
    def capturing(self) -> bool:
        return self._captured is not None

    @property
    def is_recording(self) -> bool:
        return self._events is not None and not self.capturing

    def _memory_of(self, storage: torch.UntypedStorage) -> _Memory:
        key = id(storage)  # torch keeps one Python object for as long as a storage lives
        if key not in self._known:
            self._known[key] = _Memory(self._next_id, weakref.ref(storage, lambda _: self._known.pop(key, None)))
            self._next_id += 1
        return self._known[key]

    def _ids(self, tensors: Iterable[torch.Tensor]) -> list[int]:
        return [self._memory_of(tensor.untyped_storage()).id if has_memory(tensor) else -1 for tensor in tensors]

    def _alive(self) -> list[torch.UntypedStorage]:
        return [storage for memory in list(self._known.values()) if (storage := memory.storage()) is not None]

    def _refresh(self, storage: torch.UntypedStorage) -> bool:
        """Whether it has changed."""
        memory = self._memory_of(storage)
        before, memory.digest = memory.digest, instruments.digest(storage)
        return before != memory.digest

    def note(self, event: Event) -> None:
        if self._events is None:
            return
        if len(self._events) >= MAX_EVENTS:
            raise TooManyOperations(f"more than {MAX_EVENTS} launches and operators in one call")
        event.line, event.side_stream = candidate_line(), self.on_side_stream()
        self._events.append(event)

    def _check(self, tensors: Iterable[torch.Tensor]) -> None:
        for tensor in {id(t.untyped_storage()): t for t in tensors if has_memory(t)}.values():
            storage = tensor.untyped_storage()
            if self._refresh(storage) and not _holds_addresses(tensor):
                memory = self._memory_of(storage)
                tiny = storage.nbytes() <= _TINY_BYTES
                self.note_unseen(
                    tensor, Event("unseen", numbers=f"[{memory.digest}]", writes=[Write(memory.id)], tiny=tiny)
                )
        self.after_event()

    def note_unseen(self, tensor: torch.Tensor, event: Event) -> None:
        self._keep_sample(event, tensor)
        self.note(event)

    def _keep_sample(self, event: Event, tensor: torch.Tensor) -> None:
        if tensor.numel() in self._output_sizes and not tensor.is_complex():
            self._samples.setdefault(tensor.numel(), []).append((event, _sample(tensor)))

    def _numbers(self, values: Iterable[Any]) -> str:
        """Addresses are left out, since they vary whatever the inputs are."""
        plain = [v for v in values if isinstance(v, float) or (isinstance(v, int) and abs(v) < LOWEST_ADDRESS)]
        return repr(plain) if plain and not self.numbers_vary else ""

    def read_by_python(self, tensor: torch.Tensor) -> None:
        """A way of reading that is no operator. For a few numbers it is like `item`; for more, it is work."""
        if self.is_recording and has_memory(tensor):
            with unobserved():
                self.before_event()
                self._check([tensor])
                name = "_local_scalar_dense" if tensor.nbytes <= _TINY_BYTES else "numpy or tolist"
                self._commit(Event("operator", OperatorCall(name, [list(tensor.shape)])), [tensor], [])
                self.after_event()

    def _commit(self, event: Event, reads: Sequence[torch.Tensor], writes: Sequence[torch.Tensor]) -> None:
        if self._captured is not None:
            self._captured.append((event, list(reads), list(writes)))
            return
        event = replace(event, reads=self._ids(reads), writes=[])  # a graph's event is committed at each replay
        sources = {self._memory_of(t.untyped_storage()).digest for t in reads if has_memory(t)}
        for tensor in filter(has_memory, writes):
            storage = tensor.untyped_storage()
            changed = self._refresh(storage)
            memory = self._memory_of(storage)
            memory.blank = event.kind == "operator" and event.call.name in _BLANK
            bits = 8 * tensor.element_size() if tensor.is_floating_point() else 0
            fresh = changed and memory.digest not in sources
            event.writes.append(Write(memory.id, _covers_storage(tensor), fresh, bits))
            if event.kind == "operator" and event.call.name not in UNINITIALISED:
                self._keep_sample(event, tensor)
        self.note(event)

    def handle(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if operator.is_view or not (self.is_recording or self.capturing):
            result = self.execute(operator, args, kwargs)
            if self._events is None:
                self._ids(tensors_in(result))
            return result
        reads = tensors_in((args, kwargs))
        if self.is_recording:
            self.before_event()
            self._check(reads)
        caller, node = caller_of_operator(run_backward.__code__)
        result = self.execute(operator, args, kwargs)
        written = operator.targets(args, kwargs)
        event = Event(
            "operator", OperatorCall.of(operator, args, result), self._numbers(args), caller=caller, node=node
        )
        self._commit(event, tensors_in(args), written or tensors_in(result))
        self.after_event()
        return result

    def after_event(self) -> None:
        """Called when the tracer has done its own work on an event."""

    def _storage_at(self, address: int) -> torch.UntypedStorage | None:
        return next((s for s in self._alive() if 0 <= address - s.data_ptr() < s.nbytes()), None)

    def _tensor_behind(self, value: Any) -> torch.Tensor | None:
        """Triton takes anything with `data_ptr` for a tensor. Such an object stands for all of its storage."""
        if isinstance(value, torch.Tensor):
            return value
        storage = self._storage_at(value.data_ptr()) if hasattr(value, "data_ptr") else None
        return None if storage is None else instruments.bytes_of(storage)

    def _gives_addresses(self, value: Any) -> bool:
        if isinstance(value, torch.Tensor):
            return _holds_addresses(value)
        return isinstance(value, int) and value >= LOWEST_ADDRESS and self._storage_at(value) is not None

    @contextlib.contextmanager
    def launching(self, launch: Any) -> Iterator[None]:
        """Around a Triton launch. Each tensor that it stores to makes one event."""
        with unobserved():
            tensors = {i: t for i, t in enumerate(map(self._tensor_behind, launch.arguments)) if t is not None}
            if self.is_recording and not launch.tuning:
                self.before_event()
                self._check(tensors.values())
            yield
            if launch.tuning or not (self.is_recording or self.capturing):
                return
            if self.is_recording and any(map(self._gives_addresses, launch.arguments)):
                self.native_work([launch.name], [], 0)
            for flow in map(functools.partial(_through_scratch, launch.flow), launch.flow):
                if flow["target"] in tensors:
                    is_tensor = isinstance(launch.arguments[flow["target"]], torch.Tensor)
                    if is_tensor and launch.written is not None and launch.written[flow["target"]] == 0:
                        self._check([tensors[flow["target"]]])  # if it has changed, the kernel did not do it
                    event = Event("kernel", OperatorCall(launch.name), self._numbers(launch.arguments))
                    event.computes, event.narrowest = flow["computes"], flow["narrowest"]
                    self._commit(
                        event, [tensors[i] for i in flow["sources"] if i in tensors], [tensors[flow["target"]]]
                    )
            self.after_event()

    def native_work(self, own: list[str], foreign: list[str], narrowest: int) -> None:
        """Kernels were launched from C++, or on addresses given as integers, and may have read anything.

        What has changed is their doing. So may be what is blank, since a kernel can store zeros over zeros.
        """
        alive = self._alive()
        sources = {self._memory_of(storage).digest for storage in alive}
        written = [self._memory_of(s) for s in alive if self._refresh(s) or self._memory_of(s).blank]
        writes = [Write(memory.id, fresh=memory.digest not in sources) for memory in written]
        reads = [self._memory_of(storage).id for storage in alive]
        event = Event("native", OperatorCall(own[0] if own else ""), reads=reads, writes=writes)
        event.computes, event.foreign, event.narrowest = bool(own), foreign, narrowest
        self.note(event)
        self.after_event()

    def begin_capture(self) -> None:
        """A CUDA graph is being captured: nothing runs yet, and nothing may wait for the GPU."""
        self._captured = []

    def end_capture(self) -> Any:
        captured, self._captured = self._captured, None
        return captured

    @contextlib.contextmanager
    def replaying(self, captured: Any) -> Iterator[None]:
        with unobserved():
            if self.is_recording:
                self.before_event()
                self._check(tensor for _, reads, _ in captured for tensor in reads)
            yield
            for step in captured if self.is_recording else ():
                self._commit(*step)
            self.after_event()

    def start_recording(self, roots: Iterable[torch.Tensor], output_sizes: Iterable[int]) -> None:
        self._ids(roots)
        for storage in self._alive():
            self._refresh(storage)
        self._events, self._samples, self._output_sizes = [], {}, set(output_sizes) - {0}
        self.after_event()

    def finish_recording(self, given: Inputs, named: dict[str, torch.Tensor], returned: Outputs) -> Trace:
        outputs = returned.tensors
        self.before_event()
        self._check(outputs)
        for size, samples in self._samples.items():
            if alike := {
                place: out for place, out in enumerate(outputs) if out.numel() == size and not out.is_complex()
            }:
                wanted = _SampledOutputs(alike)
                for event, sample in samples:
                    event.resembles = wanted.resembling(sample)
        events, self._events = self._events, None
        weights = dict(zip(named, self._ids(named.values()), strict=True))
        inputs = self._ids(given.tensors)
        return Trace(
            inputs=inputs,
            outputs=self._ids(outputs),
            output_gradients=inputs[given.count_arguments() :],
            gradients=self._ids(returned.gradients()),
            weights=weights,
            events=events or [],
            complete=events is not None,
        )
