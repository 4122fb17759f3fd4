"""The steps of KernelBench's check of correctness. As there, the reference and the candidate share this process."""

import ast
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import cpp_extension

import kettlecorn.cpu
from kettlecorn.worker.calls import worker_call
from kettlecorn.worker.judge import emulation
from kettlecorn.worker.judge.setup import DTYPES
from kettlecorn.worker.tasks import LoadedTask, install_imports, load_module, load_task, seed_everything


@dataclass
class Allclose:
    shape: list[int]
    expected_shape: list[int]
    close: bool = False
    difference: float = 0


class _State:
    device: str
    dtype: torch.dtype
    task: LoadedTask
    args: list[Any]
    kwargs: dict[str, Any]
    seed: int
    trial_seeds: list[int]
    reference: torch.nn.Module
    candidate_class: type[torch.nn.Module]
    candidate: torch.nn.Module
    inputs: list[Any]
    expected: Any


_state = _State()


def warm_up() -> None:
    kettlecorn.cpu.warm_up()


def _placed(values: list[Any]) -> list[Any]:
    """That harness casts every tensor to the precision, integers too."""
    return [v.to(_state.device, _state.dtype) if isinstance(v, torch.Tensor) else v for v in values]


def _wait() -> None:
    if _state.device == "cuda":
        torch.cuda.synchronize()


def _needs_gpu(*args: Any, **kwargs: Any) -> None:
    raise kettlecorn.cpu.Unsupported("CUDA C++ needs a GPU", "CUDA C++")


@worker_call
def choose_device(device: str, precision: str) -> None:
    _state.device, _state.dtype = device, DTYPES[precision]
    torch.set_grad_enabled(False)
    if device == "cpu":
        emulation.enable()
        vars(cpp_extension)["load_inline"] = _needs_gpu


@worker_call
def load_reference(source: str, entry_point: str, overrides: dict[str, object], seed: int, trials: int) -> None:
    task = _state.task = load_task(source, entry_point, overrides)
    _state.seed = seed
    args, _state.kwargs = task.init_arguments(seed)
    _state.args = _placed(args)
    seed_everything(seed)
    _state.reference = getattr(task.module, task.entry_point)(*_state.args, **_state.kwargs)
    seed_everything(seed)
    _state.trial_seeds = [int(torch.randint(0, 2**32 - 1, (1,))) for _ in range(trials)]


def _imports_triton(source: str) -> bool:
    nodes = list(ast.walk(ast.parse(source, "candidate.py")))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    return any(name.partition(".")[0] == "triton" for name in names)


@worker_call
def load_candidate(source: str, modules: dict[str, str]) -> None:
    """That harness imports Triton code from a file, and runs other code among the task's globals."""
    install_imports(modules)
    if modules or _imports_triton(source):
        names = vars(load_module(source, "candidate"))
    else:
        # A copy, so that its own sizes cannot undo the shrinking. The emulation knows a candidate's calls by this name.
        names = vars(_state.task.module) | {"__name__": "candidate"}
        exec(compile(source, "candidate.py", "exec", dont_inherit=True), names)
    found = names.get("ModelNew") or names.get(f"{_state.task.entry_point}New")
    if found is None:
        raise NameError("the candidate does not define `ModelNew`")
    _state.candidate_class = found


@worker_call
def build_candidate() -> None:
    seed_everything(_state.seed)
    _state.candidate = _state.candidate_class(*_state.args, **_state.kwargs).to(_state.device, _state.dtype)
    emulation.forget_hosts()
    _wait()


@worker_call
def run_reference(trial: int) -> None:
    _state.inputs = _placed(_state.task.inputs(_state.trial_seeds[trial]))
    seed_everything(_state.trial_seeds[trial])
    _state.expected = _state.reference.to(_state.device, _state.dtype)(*_state.inputs)
    _wait()
    if not isinstance(_state.expected, torch.Tensor):
        raise TypeError("KernelBench's checks take only tasks that return one tensor")


@worker_call
def run_candidate(tolerance: float) -> Allclose:
    """Runs straight after the reference, on the very same tensors, and with no reseeding."""
    expected, output = _state.expected, _state.candidate(*_state.inputs)
    _wait()
    found = Allclose(list(output.shape), list(expected.shape))
    if output.shape == expected.shape:
        found.close = torch.allclose(expected, output, atol=tolerance, rtol=tolerance)
        found.difference = 0.0 if found.close else float((expected - output).abs().max())
    return found
