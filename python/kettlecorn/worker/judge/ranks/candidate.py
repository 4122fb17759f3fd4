"""One rank of a candidate. What is not here is the single-rank candidate's."""

import contextlib
import mmap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from kettlecorn.private_triton import compiling
from kettlecorn.worker.judge import candidate
from kettlecorn.worker.judge.candidate import bind, release, run, untraced_kernels
from kettlecorn.worker.judge.errors import reporting
from kettlecorn.worker.judge.monitor import Monitor
from kettlecorn.worker.judge.ranks import group, journal
from kettlecorn.worker.judge.ranks.task import Solution, install_modules
from kettlecorn.worker.judge.ranks.tracer import RankTracer
from kettlecorn.worker.judge.ranks.traffic import Traffic
from kettlecorn.worker.judge.setup import Setup
from kettlecorn.worker.tasks import load_module

__all__ = ["bind", "join", "load", "release", "run", "start", "time_call", "untraced_kernels"]


class RankMonitor(RankTracer, Monitor):
    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        with super().aside():
            yield
            self._collect_launches()  # a timed call may launch them too


@dataclass(init=False)
class _State:
    seat: group.Seat
    traffic: Traffic


_state = _State()


def start(
    setup: dict[str, Any], seat: dict[str, Any], modules: dict[str, str], target_check: bool, descriptors: list[int]
) -> None:
    """The descriptors are the executor's clock, then the journal's."""
    given = Setup(**setup)
    _state.seat = group.Seat(**seat)
    candidate.prepare(given, target_check)
    compiling.around_compiling(journal.compiling)
    _state.traffic = group.prepare(_state.seat, descriptors[1:])
    if _state.seat.placement == "shared_gpu":
        vars(torch.cuda)["set_device"] = _only_device(torch.cuda.set_device)
    install_modules(modules)
    load_module(given.source, "task")  # the classes of its inputs
    monitor = _state.traffic.tracer = RankMonitor(given.device, mmap.mmap(descriptors[0], 0))
    candidate.start_watching(monitor)


def _only_device(set_device: Any) -> Any:
    return lambda device: set_device(0)


def join() -> dict[str, Any]:
    group.join(_state.seat)
    return {}


@reporting
def load(source: str, modules: dict[str, str]) -> dict[str, Any]:
    group.share_gpu(_state.seat, "\n".join([source, *modules.values()]))
    solution: Any = getattr(candidate.import_source(source, modules), "solution", None)
    return {"found": callable(solution), "replaced": candidate.adopt(Solution(_state.traffic.settling(solution)))}


def time_call(inputs: dict[str, Any]) -> Any:
    _state.traffic.watch(False)
    try:
        return candidate.time_call(inputs=inputs)
    finally:
        _state.traffic.watch(True)
