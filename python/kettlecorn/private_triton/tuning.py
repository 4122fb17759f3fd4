"""Makes an autotuner on the CPU behave as it might on a GPU."""

import collections
import contextlib
from collections.abc import Iterator
from typing import Any

from triton.runtime.autotuner import Autotuner

_choices: collections.Counter[Any] = collections.Counter()


@contextlib.contextmanager
def next_configurations(run_trials: bool) -> Iterator[None]:
    """Inside it each autotuner chooses anew, starting one configuration further than the last time.

    With `run_trials` the chosen one also runs once beforehand, between the hooks that reset and restore its arguments.
    """
    prune, bench = Autotuner.prune_configs, Autotuner._bench

    def rotated(tuner: Any, kwargs: Any) -> Any:
        configurations = list(prune(tuner, kwargs))
        # From both ends, where the smallest and the largest blocks usually are.
        turn = _choices[tuner]
        start = (-(turn + 1) // 2 if turn % 2 else turn // 2) % max(len(configurations), 1)
        _choices[tuner] += 1
        return configurations[start:] + configurations[:start]

    def _bench(tuner: Any, *args: Any, config: Any, **meta: Any) -> Any:
        times = bench(tuner, *args, config=config, **meta)
        if run_trials and times[0] != float("inf"):
            named = {**tuner.nargs, **meta, **config.all_kwargs()}
            for hook in filter(None, (config.pre_hook, tuner.pre_hook)):
                hook(named)
            tuner.fn.run(*args, **meta, **config.all_kwargs())
            tuner.post_hook(named, exception=None)
        return times

    for tuner in _choices:
        if isinstance(tuner.cache, dict):  # a subclass that keeps its choices in its own way keeps them
            tuner.cache.clear()
    Autotuner.prune_configs, Autotuner._bench = rotated, _bench
    try:
        yield
    finally:
        Autotuner.prune_configs, Autotuner._bench = prune, bench
