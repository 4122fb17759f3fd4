"""What a rank is doing, written as it happens: the executable reads it while the rank waits, or after it has died."""

import contextlib
import faulthandler
import json
import os
import signal
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from kettlecorn.worker.calls import fields_of

_state = SimpleNamespace(descriptor=-1, written_at=0.0)
_encode = json.JSONEncoder(separators=(",", ":"), default=fields_of).encode


@dataclass
class CollectiveCall:
    """src/judge/ranks/collectives.hpp describes the fields."""

    number: int
    name: str
    group: str
    members: list[int]
    peer: int
    tag: int
    reduction: str
    sends: list[int]
    receives: list[int]
    bytes: int
    line: int


@dataclass
class Entry:
    """src/judge/ranks/rank_log.cpp describes the fields."""

    call: CollectiveCall | None = None
    waits: int | None = None
    needs: str | None = None
    signal: tuple[str, int] | None = None
    compiling: bool | None = None
    symmetric_bytes: int = 0


def start(entries: int, stack: int) -> None:
    """From now on a signal makes it write its stack, wherever it is stuck."""
    _state.descriptor = entries
    faulthandler.register(signal.SIGUSR1, stack, all_threads=False)


def write(entry: Entry) -> None:
    os.write(_state.descriptor, (_encode(entry) + "\n").encode())
    _state.written_at = time.monotonic()


def heartbeat() -> None:
    if time.monotonic() - _state.written_at > 1:
        write(Entry())


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    write(Entry(compiling=True))
    try:
        yield
    finally:
        write(Entry(compiling=False))


def current_line() -> int:
    """The line of the candidate or the task that is running, or 0."""
    frame: Any = sys._getframe()
    while frame and frame.f_globals.get("__name__") not in ("candidate", "task"):
        frame = frame.f_back
    return int(frame.f_lineno) if frame else 0
