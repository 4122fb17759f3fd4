"""Lets others be timed in the middle of a long call, which also tells the executable that the call does not hang."""

import contextlib
import math
import mmap
import signal
import threading
import time
from typing import Any

import torch

from kettlecorn.private_torch.dispatch import Operator
from kettlecorn.worker import serve
from kettlecorn.worker.judge import instruments
from kettlecorn.worker.judge.monitor import Monitor
from kettlecorn.worker.judge.setup import Question

_STRETCH_SECONDS = 1
_ALARM_SECONDS = 0.5


class PausingMonitor(Monitor):
    """For a candidate that shares a GPU. Once a second it waits for its kernels, and releases the GPU's lock.

    An alarm signal does the same while it launches nothing, as when it sleeps, imports or loops in Python.
    """

    _stretch_began = 0.0
    _depth = 0  # it is entered again inside some operators

    def __init__(self, device: str, clock: mmap.mmap) -> None:
        super().__init__(device, clock)
        signal.signal(signal.SIGALRM, lambda *_: self._pause_if_due())
        signal.siginterrupt(signal.SIGALRM, False)

    def __enter__(self) -> Any:
        self._depth += 1
        if self._depth == 1:
            signal.setitimer(signal.ITIMER_REAL, _ALARM_SECONDS, _ALARM_SECONDS)
        return super().__enter__()

    def __exit__(self, *error: Any) -> None:
        self._depth -= 1
        if self._depth == 0:
            signal.setitimer(signal.ITIMER_REAL, 0)
        super().__exit__(*error)

    def execute(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self._pause_if_due()
        return super().execute(operator, args, kwargs)

    def launching(self, launch: Any) -> contextlib.AbstractContextManager[None]:  # type: ignore[override]
        self._pause_if_due()
        return super().launching(launch)

    @staticmethod
    def _may_wait() -> bool:
        is_main = threading.current_thread() is threading.main_thread()
        return is_main and torch.cuda.is_initialized() and not torch.cuda.is_current_stream_capturing()

    def _pause_if_due(self) -> None:
        if time.monotonic() - self._stretch_began < _STRETCH_SECONDS or self.capturing or serve.is_asking:
            return
        self._stretch_began = math.inf  # the alarm may ring again meanwhile
        try:
            if self._may_wait():
                instruments.wait_for_gpu()
                serve.ask(Question())
        finally:
            self._stretch_began = time.monotonic()
