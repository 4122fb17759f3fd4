"""Adds what only a GPU shows to the counts of a call."""

from collections.abc import Callable, Iterable
from typing import Any

from kettlecorn.worker.judge import kernel_times
from kettlecorn.worker.judge.cost import OperatorCall
from kettlecorn.worker.judge.counts import CountedCall, CountedLaunch

_ROUNDS = 5


def add_times(counted: CountedCall, ready: Callable[[], Callable[[], Any]], own_kernels: Iterable[str]) -> None:
    """The first launch of each kernel gets the time of all. `ready` gives a call, on fresh copies of the inputs."""
    rounds = [kernel_times.time_kernels(ready(), with_operators=True) for _ in range(_ROUNDS)]
    least = {name: min(times[name] for times in rounds if name in times) for name in rounds[0]}
    for launch in counted.launches:
        launch.milliseconds = least.pop((kernel_times.OPERATOR if launch.is_operator else "") + launch.call.name, None)
    others = set(own_kernels) - {launch.call.name for launch in counted.launches}
    counted.launches += [CountedLaunch(OperatorCall(name), is_counted=False) for name in sorted(others)]
