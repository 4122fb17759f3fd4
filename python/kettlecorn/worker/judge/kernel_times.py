"""Times each Triton launch of a call on the GPU, where it stands among the others."""

import collections
import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch

from kettlecorn.private_torch import dispatch
from kettlecorn.private_triton import launches
from kettlecorn.worker.judge import instruments

# About 0.2 ms, in which the host queues a launch and its events, so that none of its own time lies between them.
_HEAD_START_CYCLES = 400_000


def time_kernels(call: Callable[[], Any]) -> dict[str, float]:
    """The milliseconds of each kernel's launches together. The call begins with a cold cache."""
    spans: list[tuple[str, Any, Any]] = []

    @contextlib.contextmanager
    def timed(launch: launches.Launch) -> Iterator[None]:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        dispatch.keep_gpu_busy(_HEAD_START_CYCLES)
        start.record()
        yield
        end.record()
        spans.append((launch.name, start, end))

    with launches.observe(timed):
        instruments.time_call(call, lambda _: None)
    instruments.wait_for_gpu()
    instruments.take_launches()
    milliseconds: dict[str, float] = collections.defaultdict(float)
    for name, start, end in spans:
        milliseconds[name] += start.elapsed_time(end)
    return milliseconds
