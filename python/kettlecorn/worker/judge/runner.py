"""What differs between a worker that runs alone and a rank of a group. See src/judge/runner.hpp."""

import contextlib
import mmap
import os
from collections.abc import Mapping
from typing import Any

import torch

from kettlecorn.private_torch import dispatch
from kettlecorn.worker.calls import worker_call
from kettlecorn.worker.judge import instruments
from kettlecorn.worker.judge.monitor import Monitor
from kettlecorn.worker.judge.pausing import PausingMonitor
from kettlecorn.worker.judge.setup import Setup
from kettlecorn.worker.judge.tracer import Tracer


class Runner:
    """A worker that runs alone."""

    def connect(self) -> None:
        """Makes the CUDA context."""
        dispatch.count_gpus_without_nvml()
        torch.cuda.init()
        torch.cuda.mem_get_info()

    def timing(self) -> contextlib.AbstractContextManager[None]:
        """Around a timed call."""
        return contextlib.nullcontext()

    def compiling(self) -> contextlib.AbstractContextManager[None]:
        """Around `torch.compile` of the reference."""
        return contextlib.nullcontext()

    def new_tracer(self) -> Tracer:
        return Tracer()

    # The rest is for a candidate's worker.

    def load_task(self, setup: Setup) -> None:
        self._task = setup.load_task()

    def replaced_globals(self) -> Mapping[str, Any]:
        """By the workload of the task that was loaded."""
        return self._task.replaced

    def new_monitor(self, device: str, clock: mmap.mmap) -> Monitor:
        return (PausingMonitor if device == "cuda" else Monitor)(device, clock)

    def redirect_gpus(self) -> None:
        """Before code runs that picks a GPU by its number."""

    def is_entry_point(self, value: object) -> bool:
        return callable(value) if self._task.is_function else isinstance(value, type)

    def build(self, setup: Setup, entry_point: Any) -> torch.nn.Module:
        return setup.build(self._task, entry_point)


current = Runner()  # a rank replaces it


@worker_call
def connect() -> None:
    current.connect()


@worker_call
def expect_one_stream() -> None:
    """A context with one hardware queue is made in under half the time. Other streams still work, but share it."""
    os.environ["CUDA_DEVICE_MAX_CONNECTIONS"] = "1"


@worker_call
def check_gpu() -> None:
    """Raises if an earlier error, such as a device-side assertion, has made the CUDA context unusable."""
    if torch.cuda.is_initialized():
        instruments.wait_for_gpu()
