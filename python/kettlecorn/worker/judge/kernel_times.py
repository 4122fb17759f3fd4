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
OPERATOR = "torch."  # leads the name of one of PyTorch's


class _Spans(dispatch.OperatorMode):
    def __init__(self) -> None:
        super().__init__()
        self.recorded: list[tuple[str, Any, Any]] = []

    @contextlib.contextmanager
    def timed(self, name: str) -> Iterator[None]:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        dispatch.keep_gpu_busy(_HEAD_START_CYCLES)
        start.record()
        yield
        end.record()
        self.recorded.append((name, start, end))

    def handle(self, operator: dispatch.Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with contextlib.nullcontext() if operator.is_view else self.timed(OPERATOR + operator.name):
            return operator.run(*args, **kwargs)


def time_kernels(call: Callable[[], Any], with_operators: bool = False) -> dict[str, float]:
    """The milliseconds of each kernel's launches together. The call begins with a cold cache."""
    spans = _Spans()

    def run() -> Any:
        with spans if with_operators else contextlib.nullcontext():
            return call()

    with launches.observe(lambda launch: spans.timed(launch.name)):
        instruments.time_call(run, lambda _: None)
    instruments.wait_for_gpu()
    instruments.take_launches()
    milliseconds: dict[str, float] = collections.defaultdict(float)
    for name, start, end in spans.recorded:
        milliseconds[name] += start.elapsed_time(end)
    return milliseconds
