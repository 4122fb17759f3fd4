"""What the reference's worker and the candidate's do alike."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

from kettlecorn.worker import contents
from kettlecorn.worker.definitions import DefinedCall, DefinedTask
from kettlecorn.worker.judge import weights
from kettlecorn.worker.tasks import LoadedTask, load_task, separate_state

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


@dataclass
class Setup:
    source: str
    entry_point: str
    device: str
    precision: str
    train: bool
    seed: int  # for constructors and for what `forward` draws; never for inputs
    overrides: Mapping[str, int | list[int]]  # the task's globals, shrunk
    modules: dict[str, str] = field(default_factory=dict)  # the files that the task imports
    names_cuda: bool = False  # see `DeviceUse` in src/spec
    names_gpu: bool = False
    backward: bool = False
    workload: int | None = None  # among the task's `WORKLOADS`, or the other workloads of its definition
    overrides_as_written: Mapping[str, int | list[int]] = field(default_factory=dict)  # without that workload
    defined: DefinedCall | None = None

    def __post_init__(self) -> None:
        torch.set_grad_enabled(False)

    @property
    def dtype(self) -> torch.dtype:
        return DTYPES[self.precision]

    def load_task(self, shrunk: bool = True) -> LoadedTask:
        if self.defined:
            return DefinedTask(self.source, self.entry_point, self.defined, self.overrides if shrunk else {})
        return load_task(self.source, self.entry_point, self.overrides if shrunk else None, self.workload)

    def build(self, task: LoadedTask, cls: Callable[..., Any] | None = None) -> torch.nn.Module:
        """The model as its constructor leaves it, on the CPU, where both sides draw the same initial values."""
        model = task.build(self.seed, cls)
        if weights.has_lazy_parameters(model):
            model(*task.inputs(self.seed))
        separate_state(model)
        model.train(self.train)
        for layer in contents.modules(model) if self.backward and not self.train else ():
            if isinstance(layer, torch.nn.RNNBase):  # cuDNN differentiates one only in training mode.
                layer.train().dropout = 0
        return model


@dataclass
class SolutionSpec:
    """src/spec/candidate.hpp describes the fields."""

    entry_file: str
    function: str
    takes_outputs: bool
    is_native: bool
    cflags: list[str]
    cuda_cflags: list[str]
    ld_flags: list[str]


@dataclass
class Question:
    """What a candidate's worker asks the executable during a call. With nothing set, it lets others be timed."""

    gpu: bool | None = None  # whether it uses the GPU from here on
    build: Any = None  # the arguments of `load_inline`, or those of `load` with the `files` themselves


def allow_tf32(allowed: bool) -> None:
    torch.backends.cuda.matmul.allow_tf32 = allowed
    torch.backends.cudnn.allow_tf32 = allowed
