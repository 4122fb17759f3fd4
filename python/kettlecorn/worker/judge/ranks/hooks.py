"""Each collective is written to the rank's log, shown to the tracer, and run."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.distributed as dist

from kettlecorn.private_torch import collectives
from kettlecorn.private_torch.collectives import Collective
from kettlecorn.private_torch.dispatch import unobserved
from kettlecorn.worker.judge import emulation
from kettlecorn.worker.judge.ranks import gloo, log
from kettlecorn.worker.judge.ranks.delays import Delayed, Delays
from kettlecorn.worker.judge.ranks.tracer import RankTracer
from kettlecorn.worker.judge.shared_buffer import dtype_name

_wait_for_stream = torch.cuda.Stream.synchronize  # before the monitor hooks it


def _describe(collective: Collective, number: int) -> log.CollectiveCall:
    sends, receives = ([sum(t.nbytes for t in part) for part in parts] for parts in collective.parts())
    gives = collective.name != "broadcast" or collective.peer == collective.group.rank()
    return log.CollectiveCall(
        number=number,
        name=collective.name,
        group=collective.group.group_name,
        members=dist.get_process_group_ranks(collective.group),
        peer=-1 if collective.peer is None else collective.peer,
        tag=collective.tag,
        reduction=f"{collective.reduction} of {dtype_name(collective.sent[0].dtype)}" if collective.reduction else "",
        sends=sends,
        receives=receives,
        bytes=sum(tensor.nbytes for tensor in collective.sent) if gives else 0,
        line=log.current_line(),
    )


class CollectiveHooks:
    def __init__(self, on_gpu: bool) -> None:
        self.tracer = RankTracer()  # one that is not recording, until another is put here
        self._on_gpu = on_gpu
        self._posted = 0
        self._pending: dict[int, tuple[Any, int, Collective]] = {}
        self._delays = Delays()
        self._inside = threading.local()
        self._hooks: contextlib.ExitStack | None = self._install()

    def _install(self) -> contextlib.ExitStack:
        hooks = contextlib.ExitStack()
        hooks.enter_context(collectives.intercepted(self._handle))
        self._surround(hooks, dist.Work, "wait", self._waiting)
        for name in ("is_completed", "get_future", "synchronize", "block_current_stream"):
            self._surround(hooks, dist.Work, name, self._joining)
        self._surround(hooks, *collectives.END_OF_BATCH, lambda _: self.tracer.communicating())
        return hooks

    @contextlib.contextmanager
    def removed(self) -> Iterator[None]:
        """The hooks take time, so they come off for a timed call."""
        assert self._hooks is not None
        self._hooks.close()
        self._hooks = None
        try:
            yield
        finally:
            self._hooks = self._install()

    def communicating(self, signal: str) -> contextlib.AbstractContextManager[None]:
        """Around one of symmetric memory's own calls."""
        if not self._hooks:
            return contextlib.nullcontext()
        log.write(log.Entry(signal=(signal, log.current_line())))
        return self.tracer.communicating()

    def awaiting_results(self, solution: Callable[..., Any]) -> Callable[..., Any]:
        """`solution`, which waits for any functional collective that it returns. CPU ranks then end the others."""

        def call(*arguments: Any) -> Any:
            self._delays.take_all()  # those of a call that raised
            result = collectives.awaited(solution(*arguments))
            forgotten = self._delays.take_all()
            self._finish(forgotten)
            for delayed in forgotten:
                self.tracer.left_running(delayed.collective, delayed.line)
            return result

        return (lambda *arguments: collectives.awaited(solution(*arguments))) if self._on_gpu else call

    def finish_delayed(self) -> None:
        self._finish(self._delays.take_all())

    def _finish(self, taken: list[Delayed]) -> None:
        for delayed in taken:
            with self._blocked_on(delayed.number), self._in_backend():
                delayed.finish()
            self.tracer.completed(delayed.collective)

    def _surround(self, hooks: contextlib.ExitStack, owner: Any, name: str, surround: Callable[[Any], Any]) -> None:
        method, real = vars(owner)[name], getattr(owner, name)

        @functools.wraps(real)
        def wrapped(first: Any, *args: Any, **kwargs: Any) -> Any:
            with contextlib.nullcontext() if vars(self._inside) else surround(first):
                return real(first, *args, **kwargs)

        setattr(owner, name, wrapped)
        hooks.callback(setattr, owner, name, method)

    @contextlib.contextmanager
    def _blocked_on(self, number: int) -> Iterator[None]:
        """On a GPU the host waits too, or a rank that is stuck would seem to go on."""
        log.write(log.Entry(waits=number))
        try:
            yield
            if self._on_gpu and not torch.cuda.is_current_stream_capturing():
                _wait_for_stream(torch.cuda.current_stream())
        finally:
            log.write(log.Entry(waits=-1))

    def _joining(self, work: Any) -> contextlib.AbstractContextManager[None]:
        self._finish(self._delays.take_awaited(work))
        return self.tracer.joining()

    @contextlib.contextmanager
    def _waiting(self, work: Any) -> Iterator[None]:
        _, number, collective = self._pending.pop(id(work), (None, -1, None))
        with self._blocked_on(number) if collective else contextlib.nullcontext(), self._joining(work):
            yield
        if collective:
            self.tracer.completed(collective)

    @contextlib.contextmanager
    def _in_backend(self) -> Iterator[None]:
        self._inside.now = True
        try:
            with unobserved(), torch.no_grad():
                yield
        finally:
            del self._inside.now

    def _delay(self, collective: Collective, number: int) -> Any:
        line = log.current_line()
        with self.tracer.posting(collective), self._in_backend():
            work = collectives.finished_work(collective)
            self._delays.add(Delayed(collective, number, line, work, gloo.start(collective, line)))
        return work

    def _handle(self, collective: Collective) -> Any:
        if vars(self._inside):
            return collective.run()
        if any(map(emulation.is_on_host, collective.sent + collective.received)):
            raise ValueError(f"{collective.name} was given a CPU tensor: make it with device=<an input>.device")
        collective.drop_tag()  # NCCL has none
        number, self._posted = self._posted, self._posted + 1
        with unobserved():
            log.write(log.Entry(call=_describe(collective, number)))
        callers = collectives.public_callers()
        is_pair = collective.name in ("send", "recv")
        must_wait = collective.asynchronous and bool(callers)
        with unobserved():
            earlier = self._delays.take_before(collective, blocks=not (is_pair or must_wait))
        self._finish(earlier)
        if must_wait and not (is_pair or self._on_gpu):
            return self._delay(collective, number)
        if callers & {"send", "recv"}:  # they wait next, and NCCL may block before that, while it connects
            log.write(log.Entry(waits=number))
        blocks = not collective.asynchronous if self._on_gpu else not is_pair
        with self.tracer.posting(collective), self._blocked_on(number) if blocks else contextlib.nullcontext():
            with self._in_backend():
                work = collective.run() if self._on_gpu else gloo.run(collective)
        if blocks:
            self.tracer.completed(collective)
        elif work is not None:
            self._pending[id(work)] = (work, number, collective)
        self.tracer.handed_over(collective, must_wait)
        return work
