"""On CPU ranks an asynchronous collective ends as late as it could on a GPU, so that a missing `wait` shows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from kettlecorn.private_torch.collectives import Collective


@dataclass(eq=False)
class Delayed:
    collective: Collective
    number: int  # in the rank's log
    line: int
    work: Any  # what its caller holds
    finish: Callable[[], None]


def _span(tensor: torch.Tensor) -> tuple[int, int]:
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.element_size()


def _overlap(some: list[torch.Tensor], others: list[torch.Tensor]) -> bool:
    ours, theirs = ([_span(tensor) for tensor in tensors if tensor.numel()] for tensors in (some, others))
    return any(start < other_end and other_start < end for start, end in ours for other_start, other_end in theirs)


class Delays:
    """A group's collectives share a stream, so one ends only after those before it. Each method hands them over."""

    def __init__(self) -> None:
        self._queue: list[Delayed] = []

    def add(self, delayed: Delayed) -> None:
        self._queue.append(delayed)

    def _take_through(self, is_needed: Callable[[Delayed], bool]) -> list[Delayed]:
        last = {entry.collective.group.group_name: entry.number for entry in self._queue if is_needed(entry)}
        taken = [entry for entry in self._queue if entry.number <= last.get(entry.collective.group.group_name, -1)]
        self._queue = [entry for entry in self._queue if entry not in taken]
        return taken

    def take_all(self) -> list[Delayed]:
        return self._take_through(lambda _: True)

    def take_awaited(self, work: Any) -> list[Delayed]:
        return self._take_through(lambda entry: entry.work is work)

    def take_before(self, later: Collective, blocks: bool) -> list[Delayed]:
        """Those that must end before another starts. If it does not block, only those whose memory it needs."""

        def is_needed(entry: Delayed) -> bool:
            earlier = entry.collective
            return earlier.group.group_name == later.group.group_name and (
                blocks
                or _overlap(earlier.received, later.sent + later.received)
                or _overlap(earlier.sent, later.received)
            )

        return self._take_through(is_needed)
