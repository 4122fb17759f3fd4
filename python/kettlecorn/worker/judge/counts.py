"""What one call of a candidate launches, moves and multiplies. On meta tensors, at the task's full size."""

import contextlib
import functools
import itertools
import math
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch

from kettlecorn.executor.errors import Unsupported
from kettlecorn.executor.kernel import Kernel, Work
from kettlecorn.private_torch.dispatch import Operator, OperatorMode, tensors_in, unobserved
from kettlecorn.private_triton import launches
from kettlecorn.private_triton.usage import KernelResources, resources_of
from kettlecorn.worker import meta
from kettlecorn.worker.calls import worker_call
from kettlecorn.worker.judge import cost, emulation, full_size, gradients, weights
from kettlecorn.worker.judge.candidate_file import CandidateFile
from kettlecorn.worker.judge.coverage import distinct_bytes
from kettlecorn.worker.judge.limits import GpuLimits, gpu_limits
from kettlecorn.worker.judge.memory import has_memory
from kettlecorn.worker.judge.setup import Setup
from kettlecorn.worker.judge.stand_ins import SCALAR_READ, Reads, StandIns
from kettlecorn.worker.judge.tracer import candidate_line


@dataclass
class CountedLaunch:
    """src/judge/counts.hpp describes the fields."""

    call: cost.OperatorCall
    is_operator: bool = False
    is_counted: bool = True
    line: int = 0
    programs: int = 0
    loaded: float = 0
    stored: float = 0
    wasted: float = 0
    wasteful_line: int = 0
    distinct: float = 0
    intermediate: float = 0
    on_tensor_cores: float = 0
    off_tensor_cores: float = 0
    resources: KernelResources | None = None
    milliseconds: float | None = None


@dataclass
class CountedCall:
    launches: list[CountedLaunch]
    least_bytes: int
    limits: GpuLimits


class Counter(OperatorMode):
    """Counts the operators inside it, and the launches that `launching` is given."""

    skips_fakes = True

    def __init__(self, compiles: bool, stand_ins: StandIns | None = None) -> None:
        """Only if it `compiles` does it learn each kernel's registers."""
        super().__init__()
        self._stand_ins = stand_ins
        self._resources_of = resources_of if compiles else lambda _: None
        self._kernel_of = functools.cache(launches.kernel_of)
        self._numbers: weakref.WeakKeyDictionary[torch.UntypedStorage, int] = weakref.WeakKeyDictionary()
        self._next_number = itertools.count()
        self._counted: list[tuple[CountedLaunch, dict[tuple[int, int], int]]] = []

    def _sizes(self, values: Iterable[Any]) -> dict[tuple[int, int], int]:
        """The bytes of each tensor, by the number of its storage and its offset there."""
        return {
            (self._numbers.setdefault(one.untyped_storage(), next(self._next_number)), int(one.storage_offset())): (
                distinct_bytes(one)
            )
            for one in values
            if isinstance(one, torch.Tensor) and has_memory(one)
        }

    def handle(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if operator.name == SCALAR_READ and self._stand_ins and args[0].is_meta:
            return self._stand_ins.take(args[0])[0]
        result = meta.run(operator, args, kwargs)
        if not operator.is_view:
            read, written = tensors_in(args), tensors_in(result)
            counted = CountedLaunch(cost.OperatorCall.of(operator, args, result), True, line=candidate_line())
            counted.loaded, counted.stored = cost.size_of(read), cost.size_of(written)
            self._counted.append((counted, self._sizes(read + written)))
        return result

    def _work_of(self, launch: launches.Launch) -> Work | None:
        try:
            kernel: Kernel = self._kernel_of(launch.compiled)
            return kernel.count(launch.grid, launch.arguments)
        except (KeyError, ValueError, Unsupported):
            return None

    @contextlib.contextmanager
    def launching(self, launch: launches.Launch) -> Iterator[None]:
        yield
        if launch.tuning:
            return
        with unobserved():
            work = self._work_of(launch)
            counted = CountedLaunch(cost.OperatorCall(launch.name), is_counted=work is not None, line=candidate_line())
            counted.programs, counted.resources = math.prod(launch.grid), self._resources_of(launch.compiled)
            if work:
                vars(counted).update(work._asdict(), wasteful_line=int(work.wasteful_line))
            self._counted.append((counted, self._sizes(launch.arguments)))

    def finish(self, ends: Iterable[torch.Tensor]) -> CountedCall:
        """`ends` are the call's inputs, weights and outputs."""
        least = self._sizes(ends)
        storages = {number for number, _ in least}
        finished = []
        for counted, sizes in self._counted:
            held = sum(sizes.values())
            distinct = min(held, counted.loaded + counted.stored)
            inner = sum(size for (number, _), size in sizes.items() if number not in storages)
            finished.append(replace(counted, distinct=distinct, intermediate=distinct * inner / max(held, 1)))
        return CountedCall(finished, sum(least.values()), gpu_limits())


def count_on_meta(setup: Setup, file: CandidateFile, name: str, compiles: bool, reads: Reads | None) -> CountedCall:
    """With the `reads` of earlier calls, a first call fills the candidate's caches."""
    with full_size.on_meta(setup, file, name) as (model, inputs):
        for _ in range(1 if reads is None else 2):
            stand_ins = StandIns(reads or Reads(), far=False)
            counter = Counter(compiles, stand_ins)
            with launches.observe(counter.launching), stand_ins, emulation.Devices("meta"), counter:
                outputs = gradients.call_model(model, inputs, setup.backward)
        return counter.finish([*inputs.tensors, *weights.tensors_of(model).values(), *outputs.tensors])


@worker_call
def count(setup: Setup, source: str, entry_point: str) -> CountedCall:
    """The worker is of no other use afterwards."""
    emulation.enable(threads=1)
    return count_on_meta(setup, CandidateFile(source, False), entry_point, compiles=False, reads=None)
