"""The tracer, for memory that other ranks write to.

Data leaves a rank for a channel and arrives from one. A channel has a number, like a storage, and a name by which the
executable finds it in the other ranks' traces.
"""

import collections
import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch

from kettlecorn.private_torch.collectives import Collective
from kettlecorn.private_torch.dispatch import Operator, unobserved
from kettlecorn.worker.judge.cost import OperatorCall
from kettlecorn.worker.judge.memory import has_memory
from kettlecorn.worker.judge.ranks import log, symmetric
from kettlecorn.worker.judge.tracer import (
    LOWEST_ADDRESS,
    Event,
    TooManyOperations,
    Trace,
    Tracer,
    Write,
    candidate_line,
)
from kettlecorn.worker.judge.values import Inputs, Outputs

_SYMMETRIC = "symmetric memory"
_COUNTS_BYTES = 4096


class RankTracer(Tracer):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._channels: dict[str, int] = {}
        self._counts: collections.Counter[str] = collections.Counter()
        self._in_flight: dict[int, tuple[Collective, str]] = {}

    def execute(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        log.heartbeat()
        return super().execute(operator, args, kwargs)

    def note(self, event: Event) -> None:
        """A rank that stopped halfway would leave the others waiting, so only the recording stops."""
        try:
            super().note(event)
        except TooManyOperations:
            self._events = None

    def _channel(self, name: str) -> int:
        if name not in self._channels:
            self._channels[name] = self._next_id
            self._next_id += 1
        return self._channels[name]

    def _name_channel(self, collective: Collective) -> str:
        """Each of the ranks that take part finds the same name."""
        own, other = collective.group.rank(), collective.peer
        ends = {"send": (own, other), "recv": (other, own)}.get(collective.name)
        route = f"{collective.group.group_name} {ends} {collective.tag}"
        side = route + (collective.name if ends else "")
        self._counts[side] += 1
        return f"{route} {self._counts[side]}"

    def _send(self, channel: str, tensors: Sequence[torch.Tensor]) -> None:
        self.note(
            Event("operator", OperatorCall("copy"), reads=self._ids(tensors), writes=[Write(self._channel(channel))])
        )

    def _receive(self, name: str, channel: str, tensors: Sequence[torch.Tensor], whole: bool) -> None:
        super()._commit(Event("operator", OperatorCall(name)), [], tensors)
        if self._events:
            self._events[-1].reads = [self._channel(channel)]
            for write in self._events[-1].writes:
                write.whole &= whole

    @contextlib.contextmanager
    def communicating(self) -> Iterator[None]:
        """The kernels that are launched inside it are PyTorch's means of communicating."""
        with unobserved():
            if self.is_recording:
                self.before_event()
            yield
            self.after_event()

    @contextlib.contextmanager
    def joining(self) -> Iterator[None]:
        yield
        if self.is_recording:
            self.note(Event("join"))

    @contextlib.contextmanager
    def posting(self, collective: Collective) -> Iterator[None]:
        with self.communicating():
            if self.is_recording:
                channel = self._name_channel(collective)
                self._check(collective.sent)
                self._send(channel, collective.sent)
                self._in_flight[id(collective)] = (collective, channel)
            yield

    def completed(self, collective: Collective) -> None:
        _, channel = self._in_flight.pop(id(collective), (None, ""))
        if channel and self.is_recording and collective.received:
            with self.communicating():
                self._receive(f"dist.{collective.name}", channel, collective.received, whole=collective.peer is None)

    def handed_over(self, collective: Collective, must_wait: bool) -> None:
        """One that the caller must wait for is like work on another stream. One that blocks ends those before it."""
        if self.is_recording and not collective.asynchronous:
            self.note(Event("join"))
        elif must_wait:
            self.left_running(collective, candidate_line())

    def left_running(self, collective: Collective, line: int) -> None:
        if self.is_recording and collective.received:
            self._send("", [])
            if self._events:
                self._events[-1].side_stream, self._events[-1].line = True, line

    def _arrivals(self, tensor: torch.Tensor) -> list[tuple[str, str]]:
        """The ways by which another rank may have written to it."""
        storage = tensor.untyped_storage()
        found = [("copy", _SYMMETRIC)] if symmetric.holds(storage) else []
        for collective, channel in self._in_flight.values():
            if any(has_memory(target) and target.untyped_storage() is storage for target in collective.received):
                found.append((f"dist.{collective.name}", channel))
        return found

    def _check(self, tensors: Iterable[torch.Tensor]) -> None:
        others = []
        for tensor in filter(has_memory, tensors):
            arrivals = self._arrivals(tensor)
            for name, channel in arrivals:
                self._receive(name, channel, [tensor], whole=False)
            if not arrivals:
                others.append(tensor)
        super()._check(others)

    def note_unseen(self, tensor: torch.Tensor, event: Event) -> None:
        """Ranks agree on sizes through Python, and put them back into tensors. Those are plain numbers."""
        if (
            not (tensor.is_floating_point() or tensor.is_complex())
            and tensor.untyped_storage().nbytes() <= _COUNTS_BYTES
        ):
            event = Event("operator", OperatorCall("full"), event.numbers, writes=event.writes)
        super().note_unseen(tensor, event)

    def _commit(self, event: Event, reads: Sequence[torch.Tensor], writes: Sequence[torch.Tensor]) -> None:
        super()._commit(event, reads, writes)
        shared = [tensor for tensor in writes if has_memory(tensor) and symmetric.holds(tensor.untyped_storage())]
        if shared and self.is_recording:
            self._send(_SYMMETRIC, shared)

    def native_work(self, own: list[str], foreign: list[str], narrowest: int) -> None:
        super().native_work(own, foreign, narrowest)
        if self._events and symmetric.in_use():
            self._events[-1].reads.append(self._channel(_SYMMETRIC))
            self._events[-1].writes.append(Write(self._channel(_SYMMETRIC), fresh=True))

    @contextlib.contextmanager
    def launching(self, launch: Any) -> Iterator[None]:
        """A kernel that is given a peer's address as a number may read and write anything."""
        with super().launching(launch):
            yield
            addressed = any(isinstance(value, int) and value >= LOWEST_ADDRESS for value in launch.arguments)
            if addressed and symmetric.in_use() and self.is_recording and not launch.tuning:
                self.native_work([launch.name], [], 0)

    def start_recording(self, roots: Iterable[torch.Tensor], output_sizes: Iterable[int]) -> None:
        """Buffers are kept between calls as a rule, and a kernel may store to one what it held already."""
        for table in (self._channels, self._counts, self._in_flight):
            table.clear()
        inputs = list(roots)
        super().start_recording(inputs, output_sizes)
        given = set(self._ids(inputs))
        for memory in self._known.values():
            memory.blank = memory.id not in given

    def finish_recording(self, given: Inputs, named: dict[str, torch.Tensor], returned: Outputs) -> Trace:
        trace = super().finish_recording(given, named, returned)
        self._in_flight.clear()
        trace.channels = dict(self._channels)
        return trace
