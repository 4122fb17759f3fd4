"""Makes a worker one rank of a group."""

import contextlib
import mmap
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from kettlecorn.private_triton import compiling
from kettlecorn.worker.calls import worker_call
from kettlecorn.worker.judge import emulation, runner
from kettlecorn.worker.judge.monitor import Monitor
from kettlecorn.worker.judge.ranks import group, log
from kettlecorn.worker.judge.ranks.task import Solution, install_modules
from kettlecorn.worker.judge.ranks.tracer import RankTracer
from kettlecorn.worker.judge.setup import Setup
from kettlecorn.worker.tasks import load_module


class RankMonitor(RankTracer, Monitor):
    @contextlib.contextmanager
    def communicating(self) -> Iterator[None]:
        with super().communicating():
            yield
            self._collect_launches()  # a timed call may launch them too


class RankRunner(runner.Runner):
    def __init__(self, rank: group.Rank) -> None:
        self.rank = rank

    def prepare(self, setup: Setup) -> None:
        """Comes after the emulation of a GPU is set up, since it wraps some of that."""
        compiling.around_compiling(log.compiling)
        self.hooks = group.prepare(self.rank)
        install_modules(setup.modules)

    def connect(self) -> None:
        group.join(self.rank)

    def timing(self) -> contextlib.AbstractContextManager[None]:
        return self.hooks.removed()

    def compiling(self) -> contextlib.AbstractContextManager[None]:
        return log.compiling()

    def new_tracer(self) -> RankTracer:
        self.hooks.tracer = RankTracer()
        return self.hooks.tracer

    def load_task(self, setup: Setup) -> None:
        self.prepare(setup)
        if self.rank.placement == "shared_gpu":
            set_device = torch.cuda.set_device
            vars(torch.cuda)["set_device"] = lambda device: set_device(0)
        load_module(setup.source, "task")  # for the classes of its inputs

    def replaced_globals(self) -> Mapping[str, Any]:
        return {}

    def new_monitor(self, device: str, clock: mmap.mmap) -> Monitor:
        monitor = self.hooks.tracer = RankMonitor(device, clock)
        return monitor

    def redirect_gpus(self) -> None:
        if self.rank.placement == "shared_gpu":
            emulation.Devices("cuda:0").__enter__()

    def is_entry_point(self, value: object) -> bool:
        return callable(value)

    def build(self, setup: Setup, entry_point: Any) -> torch.nn.Module:
        return Solution(self.hooks.awaiting_results(entry_point))


def current() -> RankRunner:
    assert isinstance(runner.current, RankRunner)
    return runner.current


@worker_call
def install(rank: group.Rank, descriptors: list[int]) -> None:
    """The first call to a rank. The descriptors are those of its log."""
    log.start(*descriptors)
    runner.current = RankRunner(rank)
