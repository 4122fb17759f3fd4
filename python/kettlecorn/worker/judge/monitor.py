"""Everything that surrounds a candidate's call: the tracer, poison and guard bands, and hooks on streams and graphs."""

import contextlib
import functools
import mmap
import struct
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch

import kettlecorn.cpu
from kettlecorn.private_torch.dispatch import Operator, unobserved
from kettlecorn.private_triton import launches
from kettlecorn.worker.judge import callers, emulation, instruments, memory
from kettlecorn.worker.judge.extension import OwnKernels
from kettlecorn.worker.judge.stand_ins import SCALAR_READ, Reads
from kettlecorn.worker.judge.tracer import Event, Tracer, candidate_line


class Monitor(Tracer):
    def __init__(self, device: str, clock: mmap.mmap) -> None:
        """`clock` is memory that the executable reads after a timeout, to learn whether the executor was to blame."""
        super().__init__()
        self.on_gpu = device == "cuda"
        self.poison = 0  # for constructors
        self.guards = memory.Guards()
        self.reads = Reads()
        self._observing: contextlib.ExitStack | None = None
        self.launched: set[str] = set()  # the GPU kernels of the recorded calls
        self.own_launched: set[str] = set()  # the candidate's, in the last of them
        self._own_kernels = OwnKernels()
        self._clock = clock
        self._executor_seconds = 0.0
        self._launches = 0
        self._graphs: dict[int, Any] = {}
        self._hook_streams()
        for name in ("tolist", "numpy"):
            self._wrap(torch.Tensor, name, self._reading)
        if self.on_gpu:
            self._hook_graphs()

    def reset(self) -> None:
        """Forgets the calls so far."""
        self.poison, self.numbers_vary, self._executor_seconds, self._launches = 0, False, 0.0, 0
        self.launched.clear()
        struct.pack_into("ddd", self._clock, 0, 0, 0, 0)

    def execute(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = operator.run(*args, **kwargs)
        if operator.is_view:  # it launches nothing, and what C++ launched before it has yet to be recorded
            return result
        self._collect_launches()
        if operator.name == SCALAR_READ and not self.on_gpu:
            self.reads.note(args[0])
        fresh = operator.name in memory.UNINITIALISED
        if not (fresh or operator.name in memory.FILLED) or self.capturing or operator.written:
            return result
        if self.poison and result.is_cuda and memory.has_memory(result) and result.numel() > 0:
            label = f"the tensor of shape {list(result.shape)} made on line {candidate_line()}"
            shape, strides, dtype = result.shape, result.stride(), result.dtype
            values, result = None if fresh else result, None
            result = self.guards.allocate(shape, strides, dtype, label, is_input=False)
            if values is not None:
                result.copy_(values)
        if fresh:
            memory.fill(result, self.poison)
            if self.poison and not self.on_gpu and memory.has_memory(result):
                kettlecorn.cpu.mark_uninitialised(result, fill=False)
        return result

    def _collect_launches(self) -> list[str]:
        names = instruments.take_launches() if self.on_gpu else []
        if self.is_recording:
            self.launched.update(names)
        return names

    def before_event(self) -> None:
        # With no extension to launch them they are PyTorch's, run out of sight, and the digests show what they did.
        if (names := self._collect_launches()) and self._own_kernels.libraries():
            own = [name for name in names if name in self._own_kernels]
            self.own_launched.update(own)
            self.native_work(own, [name for name in names if name not in own], self._own_kernels.narrowest(own))

    def after_event(self) -> None:
        if self.on_gpu:
            instruments.take_launches()  # the tracer's own

    def on_side_stream(self) -> bool:
        return bool(torch.cuda.current_stream() != torch.cuda.default_stream())

    def observe_launches(self, wanted: bool) -> None:
        """The hook takes time, so it comes off for a timed call."""
        if wanted and not self._observing:
            self._observing = launches.observe(self._observed)
        elif self._observing and not wanted:
            self._observing.close()
            self._observing = None

    @contextlib.contextmanager
    def _observed(self, launch: Any) -> Iterator[None]:
        if any(isinstance(value, torch.Tensor) and emulation.is_on_host(value) for value in launch.arguments):
            raise ValueError(f"{launch.name} was given a CPU tensor: make it with device=<an input>.device")
        with self.launching(launch):
            start = time.monotonic()
            self._launches += 1
            struct.pack_into("ddd", self._clock, 0, self._executor_seconds, start, self._launches)
            try:
                yield
            finally:
                self._executor_seconds += time.monotonic() - start
                struct.pack_into("dd", self._clock, 0, self._executor_seconds, 0)
            if launch.name in self._collect_launches() and not launch.tuning:
                self.own_launched.add(launch.name)

    def _wrap(self, owner: Any, name: str, surround: Callable[..., contextlib.AbstractContextManager[None]]) -> None:
        real = getattr(owner, name)

        @functools.wraps(real)
        def wrapped(*args: Any, **kwargs: Any) -> Any:
            with surround(*args, **kwargs):
                return real(*args, **kwargs)

        setattr(owner, name, wrapped)

    def credit_launches_in(self, owner: type, method: str) -> None:
        """What is launched inside the method, and not by one of PyTorch's operators, is the candidate's own."""

        @contextlib.contextmanager
        def crediting(*_: Any, **__: Any) -> Iterator[None]:
            if self.is_recording:
                with unobserved():
                    self.before_event()
            yield
            if self.is_recording and (names := self._collect_launches()):
                self.own_launched.update(names)
                with unobserved():
                    self.native_work(names, [], 0)

        self._wrap(owner, method, crediting)

    def _hook_streams(self) -> None:
        """Notes when the host, or the default stream, waits for other work."""

        def joining(waiter_of: Callable[..., Any]) -> Callable[..., contextlib.AbstractContextManager[None]]:
            def surround(*args: Any, **kwargs: Any) -> contextlib.AbstractContextManager[None]:
                if self.is_recording and waiter_of(*args, **kwargs) in (None, torch.cuda.default_stream()):
                    self.note(Event("join"))
                return contextlib.nullcontext()

            return surround

        stream, event = torch.cuda.Stream, torch.cuda.Event
        for owner in (torch.cuda, stream, event):
            self._wrap(owner, "synchronize", joining(lambda *_, **__: None))
        for name in ("wait_stream", "wait_event"):
            self._wrap(stream, name, joining(lambda waiter, *_, **__: waiter))
        self._wrap(event, "wait", joining(lambda _, stream=None: stream or torch.cuda.current_stream()))

    def _reading(self, tensor: torch.Tensor, **_: Any) -> contextlib.AbstractContextManager[None]:
        if candidate_line() or callers.is_candidate_code(sys._getframe(2)):
            self.read_by_python(tensor)
            if not self.on_gpu:
                self.reads.note(tensor)
        return contextlib.nullcontext()

    def _hook_graphs(self) -> None:
        @contextlib.contextmanager
        def begin(graph: Any, *_: Any, **__: Any) -> Iterator[None]:
            with unobserved():
                yield
            self.begin_capture()

        @contextlib.contextmanager
        def end(graph: Any) -> Iterator[None]:
            self._graphs[id(graph)] = self.end_capture()
            with unobserved():
                yield

        def replay(graph: Any) -> contextlib.AbstractContextManager[None]:
            return self.replaying(self._graphs.get(id(graph), [])) if self._observing else contextlib.nullcontext()

        for name, surround in (("capture_begin", begin), ("capture_end", end), ("replay", replay)):
            self._wrap(torch.cuda.CUDAGraph, name, surround)
