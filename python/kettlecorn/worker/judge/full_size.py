"""What a candidate for a shrunk task would do at the task's full size."""

import contextlib
from typing import Any

import torch

from kettlecorn.private_triton import backend, launches
from kettlecorn.worker.judge import cost, emulation
from kettlecorn.worker.judge.setup import Setup
from kettlecorn.worker.tasks import load_module, load_task


class _Counter(cost.Counter):
    skips_fakes = True  # a custom operator's fake launches none of its kernels


def dry_run(setup: Setup, source: str, shrunk_class: type[torch.nn.Module]) -> dict[str, Any]:
    """Calls the candidate at the task's full size on meta tensors. Of its kernels only the addresses are run."""
    kernels: set[str] = set()

    def note(launch: launches.Launch) -> contextlib.AbstractContextManager[None]:
        kernels.add(launch.name)
        return contextlib.nullcontext()

    with emulation.Devices("meta"), backend.changed_settings(addresses_only=True), launches.observe(note):
        task = load_task(setup.source, setup.entry_point)
        cls = getattr(load_module(source, "candidate"), shrunk_class.__name__, shrunk_class)
        model, arguments = cost.build_on_meta(setup, task, cls), cost.inputs_on_meta(setup, task).arguments()
        with _Counter():
            model(*arguments)  # fills its caches
        with _Counter() as counter:
            model(*arguments)
    return {"kernels": sorted(kernels), "operators": sorted({operator["name"] for operator in counter.operators})}
