"""What one call of a candidate launches, moves and multiplies at the task's full size, found on meta tensors."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from kettlecorn.private_torch.dispatch import Operator, OperatorMode, tensors_in
from kettlecorn.private_triton import backend, launches
from kettlecorn.worker import meta
from kettlecorn.worker.calls import worker_call
from kettlecorn.worker.judge import cost, emulation
from kettlecorn.worker.judge.candidate_file import CandidateFile
from kettlecorn.worker.judge.setup import Setup


@dataclass
class Counted:
    """One launch of a kernel, or one call of a PyTorch operator."""

    name: str
    programs: int = 0
    loaded: float = 0
    stored: float = 0
    on_tensor_cores: float = 0
    off_tensor_cores: float = 0


@dataclass
class Counts:
    kernels: list[Counted] = field(default_factory=list)
    operators: list[Counted] = field(default_factory=list)


class _Counter(OperatorMode):
    def __init__(self) -> None:
        super().__init__()
        self.counts = Counts()

    def handle(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = meta.run(operator, args, kwargs)
        if not operator.is_view:
            loaded, stored = cost.size_of(tensors_in(args)), cost.size_of(tensors_in(result))
            self.counts.operators.append(Counted(operator.name, 0, loaded, stored))
        return result

    @contextlib.contextmanager
    def launching(self, launch: launches.Launch) -> Iterator[None]:
        yield
        assert launch.kernel is not None
        work = launch.kernel.count(launch.grid, launch.arguments)
        self.counts.kernels.append(Counted(launch.name, math.prod(launch.grid), *work))


@worker_call
def count(setup: Setup, source: str, entry_point: str) -> Counts:
    """The worker is of no other use afterwards."""
    emulation.enable(threads=1)
    counter = _Counter()
    with emulation.Devices("meta"), backend.changed_settings(addresses_only=True), launches.observe(counter.launching):
        task = setup.load_task(shrunk=False)
        cls = getattr(CandidateFile(source, False).load(setup, {}, on_meta=True), entry_point)
        model, inputs = cost.build_on_meta(setup, task, cls), cost.inputs_on_meta(setup, task)
        with emulation.Devices("meta"), counter:
            cost.call_on_meta(setup, model, inputs)
    return counter.counts
