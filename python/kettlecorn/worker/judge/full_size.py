"""What a candidate for a shrunk task would do at the task's full size."""

import contextlib
import math
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from kettlecorn.private_torch.dispatch import Operator
from kettlecorn.private_triton import backend, launches
from kettlecorn.worker.judge import callers, cost, emulation, gradients
from kettlecorn.worker.judge.candidate_file import CandidateFile
from kettlecorn.worker.judge.coverage import Coverage
from kettlecorn.worker.judge.memory import UNINITIALISED
from kettlecorn.worker.judge.setup import Setup
from kettlecorn.worker.judge.stand_ins import SCALAR_READ, Reads, StandIns
from kettlecorn.worker.judge.tracer import TooManyOperations
from kettlecorn.worker.judge.values import Inputs


@dataclass
class DryRun:
    kernels: list[str]
    operators: list[str]
    depends_on_values: bool = False  # it read values, for which it got stand-ins, and they may have mattered


class DependsOnValues(Exception):
    """The call failed, but perhaps only because of a stand-in."""


@contextlib.contextmanager
def on_meta(setup: Setup, file: CandidateFile, name: str) -> Iterator[tuple[torch.nn.Module, Inputs]]:
    """The model that the file has under that name, and its inputs, at the task's full size."""
    with emulation.Devices("meta"), backend.changed_settings(addresses_only=True):
        task = setup.load_task(shrunk=False)
        entry_point = file.find(file.load(setup, task.replaced, on_meta=True), name)
        if entry_point is None:
            raise NameError(f"at the full size the file does not define `{name}`")
        yield cost.build_on_meta(setup, task, entry_point), cost.inputs_on_meta(setup, task)


class _Call(cost.Counter):
    """The candidate on meta tensors. Of its kernels only the addresses are run."""

    skips_fakes = True  # a custom operator's fake launches none of its kernels

    def __init__(self, stand_ins: StandIns, most_steps: float = math.inf) -> None:
        super().__init__()
        self.stand_ins = stand_ins
        self.steps = 0
        self._most_steps = most_steps
        self._kernels: set[str] = set()
        self._coverage = Coverage()

    def _step(self) -> None:
        self.steps += 1
        if self.steps > self._most_steps:
            raise TooManyOperations("a stand-in sets the length of a loop")

    def handle(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self._step()
        if operator.name == SCALAR_READ and args[0].is_meta:
            return self.stand_ins.take(args[0])[0]
        result = super().handle(operator, args, kwargs)
        if not operator.is_view:
            for tensor in operator.targets(args, kwargs):
                self._coverage.wrote(tensor, tensor.numel() * tensor.element_size())
        if operator.name in UNINITIALISED and not operator.written:
            self._coverage.allocated(result)
        return result

    def after_fake(self) -> None:
        self._coverage.forget()

    @contextlib.contextmanager
    def _launching(self, launch: launches.Launch) -> Iterator[None]:
        self._step()
        self._kernels.add(launch.name)
        yield
        self._coverage.launched(launch)

    def make(self, setup: Setup, file: CandidateFile, name: str, differentiated: list[int]) -> DryRun:
        with launches.observe(self._launching), on_meta(setup, file, name) as (model, inputs):
            for _ in range(2):  # the first fills its caches
                self.operators.clear()
                with self.stand_ins, emulation.Devices("meta"), self:  # Devices must see who calls it
                    outputs = gradients.call_model(model, inputs, setup.backward, differentiated)
                for output in outputs.tensors:
                    self._coverage.check(output)
        return DryRun(sorted(self._kernels), sorted({call.name for call in self.operators}))


def _is_own_check(error: Exception) -> bool:
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return callers.is_candidate_code(frame)


def dry_run(setup: Setup, file: CandidateFile, name: str, reads: Reads, differentiated: list[int]) -> DryRun:
    """A stand-in may set a size or choose a branch, so what follows one counts only if very different ones agree."""
    call = _Call(StandIns(reads, far=False))

    def with_far_values() -> DryRun | str:
        try:
            return _Call(StandIns(reads, far=True), 2 * call.steps).make(setup, file, name, differentiated)
        except (Exception, TooManyOperations) as error:
            return str(error)

    try:
        facts = call.make(setup, file, name, differentiated)
    except Exception as error:
        if call.stand_ins.used and (_is_own_check(error) or with_far_values() != str(error)):
            raise DependsOnValues(f"values that it read at the smaller size led to {type(error).__name__}") from None
        raise
    facts.depends_on_values = call.stand_ins.used and (call.stand_ins.may_be_size or with_far_values() != facts)
    return facts
