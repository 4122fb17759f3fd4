"""Checks every row of a dataset against its task on a GPU, with nothing but torch, triton and pyarrow.

A second opinion on Kettlecorn's judge, with which it shares no code. The task's model gets new weights, the pair's
takes them through `load_state_dict`, and both run on the task's inputs, as they are and with signs flipped.

This runs the dataset's code with no sandbox. Use it on data that you trust, or on a machine that you can throw away.
"""

import argparse
import importlib.util
import multiprocessing
import multiprocessing.connection
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import pyarrow.parquet
import torch

TRIALS = 3
Row = dict[str, Any]


def load(source: str, path: Path) -> ModuleType:
    path.write_text(source, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def leaves(value: Any, path: str = "output") -> dict[str, Any]:
    if isinstance(value, list | tuple):
        value = dict(enumerate(value))
    elif hasattr(value, "__dataclass_fields__"):
        value = vars(value)
    if isinstance(value, dict):
        return {name: leaf for key, item in value.items() for name, leaf in leaves(item, f"{path}[{key!r}]").items()}
    return {path: value}


def map_tensors(function: Callable[[torch.Tensor], torch.Tensor], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: map_tensors(function, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map_tensors(function, item) for item in value)
    return function(value) if isinstance(value, torch.Tensor) else value


def flip_signs(tensor: torch.Tensor) -> torch.Tensor:
    return torch.where(torch.rand(tensor.shape) < 0.5, tensor, -tensor) if tensor.is_floating_point() else tensor


def error_between(got: Any, expected: Any) -> float:
    """The largest |got - expected| / (|expected| + rms(expected)). Raises if they differ in kind."""
    got, expected = leaves(got), leaves(expected)
    if got.keys() != expected.keys():
        raise AssertionError(f"the outputs are {list(got)}, not {list(expected)}")
    worst = 0.0
    for name, want in expected.items():
        have = got[name]
        if not isinstance(want, torch.Tensor):
            if have != want:
                raise AssertionError(f"{name} is {have!r}, not {want!r}")
            continue
        if (have.shape, have.dtype) != (want.shape, want.dtype):
            raise AssertionError(f"{name} is {have.dtype} {list(have.shape)}, not {want.dtype} {list(want.shape)}")
        have, want = have.cpu(), want.cpu()
        inexact = want.isfinite() & (want.is_floating_point() or want.is_complex())
        torch.testing.assert_close(have[~inexact], want[~inexact], rtol=0, atol=0, equal_nan=True)
        if inexact.any():
            size = want[inexact].abs().double()
            error = (have[inexact] - want[inexact]).abs() / (size + size.square().mean().sqrt() + 1e-30)
            worst = max(worst, float(error.nan_to_num(float("inf")).max()))
    return worst


def build(cls: type[torch.nn.Module], task: ModuleType) -> torch.nn.Module:
    torch.manual_seed(0)
    given = task.get_init_inputs()
    split = len(given) == 2 and isinstance(given[0], list | tuple) and isinstance(given[1], dict)
    args, kwargs = given if split else (given, {})
    torch.manual_seed(0)
    model = cls(*args, **kwargs)
    model.eval()
    return model


@torch.no_grad()
def check(row: Row, device: str, folder: Path) -> float:
    task, pair = load(row["python_code"], folder / "task.py"), load(row["triton_code"], folder / "pair.py")
    reference = build(getattr(task, row["entry_point"]), task)
    candidate = build(getattr(pair, row["entry_point"] + "New"), task)
    reference(*task.get_inputs())  # lazy layers make their weights now
    statistics = [value for name, value in reference.named_buffers() if name.endswith(("running_mean", "running_var"))]
    for weight in [*reference.parameters(), *statistics]:
        if weight.is_floating_point():  # so that weights which start equal cannot stand in for each other
            weight.add_(torch.randn_like(weight) * 0.1 * (float(weight.abs().mean()) or 0.5))
    candidate.load_state_dict(reference.state_dict())
    candidate.to(device)

    worst = 0.0
    for trial in range(TRIALS):
        torch.manual_seed(trial)
        inputs = task.get_inputs()
        signed = trial == TRIALS - 1
        inputs = map_tensors(flip_signs, inputs) if signed else inputs
        # The reference stays on the CPU, where a task is sure to run, and where float32 is not TF32.
        try:
            expected = reference(*map_tensors(torch.clone, inputs))
        except (RuntimeError, ValueError, AssertionError):
            if not signed:
                raise
            continue  # outside the model's domain
        got = candidate(*map_tensors(lambda tensor: tensor.to(device, copy=True), inputs))
        worst = max(worst, error_between(got, expected))
    return worst


def check_in_child(row: Row, device: str, results: multiprocessing.connection.Connection) -> None:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        try:
            results.send(check(row, device, Path(folder)))
        except Exception as error:
            results.send(f"{type(error).__name__}: {' '.join(str(error).split())[:300]}")


def check_all(rows: Iterator[Row], device: str, jobs: int, timeout: float) -> Iterator[tuple[Row, float | str]]:
    """Each row has a process of its own, since one faulty kernel spoils its CUDA context."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["__main__", "torch", "triton", "pyarrow.parquet"])
    running = {}
    while True:
        while len(running) < jobs and (row := next(rows, None)):
            reader, writer = context.Pipe(duplex=False)
            process = context.Process(target=check_in_child, args=(row, device, writer))
            process.start()
            writer.close()
            running[reader] = (row, process, time.monotonic() + timeout)
        if not running:
            return
        ready = multiprocessing.connection.wait(list(running), timeout=1)
        for reader in [reader for reader in running if reader in ready or time.monotonic() > running[reader][2]]:
            row, process, _ = running.pop(reader)
            try:
                outcome = reader.recv() if reader in ready else f"no result in {timeout:g} s"
            except EOFError:
                outcome = "the process died"
            process.kill()
            process.join()
            reader.close()
            yield row, outcome


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("--jobs", type=int, default=min(len(os.sched_getaffinity(0)), 16))
    parser.add_argument("--tolerance", type=float, default=1e-2)
    parser.add_argument("--timeout", type=float, default=300, help="seconds for one row")
    parser.add_argument("--device", default="cuda")
    arguments = parser.parse_args()
    if arguments.device != "cpu" and not torch.cuda.is_available():
        parser.error("there is no GPU")

    columns = ["uuid", "entry_point", "python_code", "triton_code"]
    batches = pyarrow.parquet.ParquetFile(arguments.dataset).iter_batches(64, columns=columns)
    rows = (row for batch in batches for row in batch.to_pylist())
    errors, total = [], 0
    for row, outcome in check_all(rows, arguments.device, arguments.jobs, arguments.timeout):
        total += 1
        if isinstance(outcome, float) and outcome <= arguments.tolerance:
            errors.append(outcome)
        else:
            detail = outcome if isinstance(outcome, str) else f"the error is {outcome:.3g}"
            print(f"FAILED row {row['uuid']} ({row['entry_point']}): {detail}", flush=True)
    print(f"{len(errors)} of {total} rows match; the largest error among them is {max(errors, default=0):.3g}")
    return 0 if 0 < total == len(errors) else 1


if __name__ == "__main__":
    sys.exit(main())
