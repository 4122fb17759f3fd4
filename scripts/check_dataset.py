"""Checks every row of a dataset against its task on a GPU, with nothing but torch, triton and pyarrow.

A second opinion on Kettlecorn's judge, with which it shares no code. The task's model gets new weights, the pair's
takes them through `load_state_dict`, and both run on the task's inputs, as they are and with signs flipped.

Each row's code runs in Linux namespaces of its own: it has no network, sees no other process and no variable that may
hold a secret, and can write only to a scratch folder. It can read what you can, and reach sockets that are files, so
check a stranger's dataset on a machine that you can throw away.
"""

import argparse
import contextlib
import ctypes
import importlib.util
import json
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, wait
from pathlib import Path
from types import ModuleType
from typing import Any

import pyarrow.parquet
import torch

TRIALS = 3
TF32_SLACK = 4
MOST_FOR_TF32 = 0.1
DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
TOLERANCES = {"fp32": 1e-2, "fp16": 2e-2, "bf16": 1e-1}
GRADIENT_TOLERANCES = {"fp32": 0.1, "fp16": 0.1, "bf16": 0.25}
KEPT_VARIABLES = ("PATH", "PYTHON", "LD_LIBRARY_PATH", "LANG", "LC_", "CC", "CUDA_", "TRITON_", "TMPDIR", "OPENBLAS_")
DEVICES = ("null", "zero", "random", "urandom", "nvidia", "dxg")
NEW_USER, NEW_MOUNTS, NEW_NETWORK, NEW_IPC, NEW_PROCESSES = 0x10000000, 0x20000, 0x40000000, 0x8000000, 0x20000000
BIND, RECURSIVE, PRIVATE = 0x1000, 0x4000, 0x40000
MOUNT_SETATTR, AT_RECURSIVE, SET_PARENT_DEATH_SIGNAL = 442, 0x8000, 1
Row = dict[str, Any]


def system_call(name: str, *arguments: Any) -> None:
    given = [ctypes.c_long(x) if isinstance(x, int) else x.encode() if isinstance(x, str) else x for x in arguments]
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*given) != 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


def set_read_only(path: str, read_only: bool, flags: int = 0) -> None:
    attributes = (ctypes.c_uint64 * 4)(read_only, not read_only)
    system_call("syscall", MOUNT_SETATTR, -1, path, flags, attributes, ctypes.sizeof(attributes))


def enter_as_same_user(namespaces: int) -> None:
    user, group = os.geteuid(), os.getegid()
    system_call("unshare", NEW_USER | namespaces)
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        Path("/proc/self", name).write_text(text)


def keep_only_harmless_devices() -> None:
    names, folder = [name for name in os.listdir("/dev") if name.startswith(DEVICES)], os.open("/dev", os.O_PATH)
    system_call("mount", "tmpfs", "/dev", "tmpfs", 0, None)
    for name in names:
        real = f"/proc/self/fd/{folder}/{name}"
        os.mkdir(f"/dev/{name}") if os.path.isdir(real) else Path("/dev", name).touch()
        system_call("mount", real, f"/dev/{name}", None, BIND | RECURSIVE, None)
    os.close(folder)


def confine(scratch: str) -> None:
    """Returns in a new process, which ends with all its descendants when this one does."""
    enter_as_same_user(NEW_MOUNTS | NEW_NETWORK | NEW_IPC | NEW_PROCESSES)
    if child := os.fork():
        os.waitpid(child, 0)
        os._exit(0)
    system_call("mount", None, "/", None, RECURSIVE | PRIVATE, None)
    system_call("mount", "proc", "/proc", "proc", 0, None)
    for path in filter(os.path.exists, (scratch, "/proc/sys", "/proc/sysrq-trigger")):
        system_call("mount", path, path, None, BIND, None)
    keep_only_harmless_devices()
    set_read_only("/", True, AT_RECURSIVE)
    for path in (scratch, "/proc"):  # CUDA names its threads through /proc.
        set_read_only(path, False)
    enter_as_same_user(0)  # From there the mounts cannot be changed.
    system_call("prctl", SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    os.chdir(scratch)
    os.environ.update(HOME=scratch, TMPDIR=scratch, TRITON_CACHE_DIR=scratch)
    tempfile.tempdir = scratch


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


def to_tf32(tensor: torch.Tensor) -> torch.Tensor:
    """Drops the 13 bits that tensor cores ignore."""
    return (tensor.view(torch.int32) & -(1 << 13)).view(torch.float32) if tensor.dtype == torch.float32 else tensor


def cast(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return tensor.to(dtype) if tensor.dtype == torch.float32 else tensor


def cast_model(model: torch.nn.Module, dtype: torch.dtype) -> None:
    if dtype != torch.float32:
        for fields in map(vars, model.to(dtype).modules()):
            fields.update({name: cast(value, dtype) for name, value in fields.items() if type(value) is torch.Tensor})


def build(cls: type[torch.nn.Module], task: ModuleType, mode: str) -> torch.nn.Module:
    torch.manual_seed(0)
    given = task.get_init_inputs()
    split = len(given) == 2 and isinstance(given[0], list | tuple) and isinstance(given[1], dict)
    split = split and not hasattr(type(given[1]), "__getattr__")  # that would be a configuration
    args, kwargs = given if split else (given, {})
    torch.manual_seed(0)
    model = cls(*args, **kwargs)
    model.eval()
    if mode == "train":
        model.train()
    return model


def call(model: torch.nn.Module, inputs: Any, device: str, seed: int) -> tuple[Any, bool]:
    """The output, and whether the call drew random numbers on the CPU."""
    inputs = map_tensors(lambda tensor: tensor.to(device, copy=True), inputs)
    before = torch.manual_seed(seed).get_state()
    return model.to(device)(*inputs), not torch.equal(before, torch.get_rng_state())


@torch.enable_grad()
def gradients(model: torch.nn.Module, inputs: Any, device: str) -> list[torch.Tensor]:
    """Of the floating-point inputs and the parameters, for random output gradients."""
    inputs = map_tensors(lambda x: x.to(device, copy=True).requires_grad_(x.is_floating_point()), inputs)
    found = (*leaves(inputs).values(), *model.to(device).parameters())
    wanted = [x for x in found if isinstance(x, torch.Tensor) and x.requires_grad]
    returned = leaves(model(*map_tensors(torch.clone, inputs))).values()
    outputs = [out for out in returned if isinstance(out, torch.Tensor) and out.is_floating_point()]
    generator = torch.Generator().manual_seed(0)
    loss = sum((out * torch.randn(out.shape, generator=generator).to(device)).sum() for out in outputs)
    if not isinstance(loss, torch.Tensor) or not loss.requires_grad:
        return [torch.zeros(x.shape) for x in wanted]
    return [grad.float().cpu() for grad in torch.autograd.grad(loss, wanted, materialize_grads=True)]


def compare_gradients(got: list[torch.Tensor], expected: list[torch.Tensor], most: float) -> None:
    """In norm, since rounding may move an element across a kink. One that should be zero need only be small."""
    floor = 0.1 * max((float(want.square().mean().sqrt()) for want in expected if want.numel()), default=0)
    for number, (have, want) in enumerate(zip(got, expected, strict=True)):
        if not (have - want).norm() <= most * max(float(want.norm()), floor * want.numel() ** 0.5):
            raise AssertionError(f"gradient {number}, of shape {list(want.shape)}, is wrong")


@torch.no_grad()
def check(row: Row, device: str, folder: Path) -> float:
    task, pair = load(row["python_code"], folder / "task.py"), load(row["triton_code"], folder / "pair.py")
    reference = build(getattr(task, row["entry_point"]), task, row["mode"])
    candidate = build(getattr(pair, row["entry_point"] + "New"), task, row["mode"])
    reference(*task.get_inputs())  # lazy layers make their weights now
    statistics = [value for name, value in reference.named_buffers() if name.endswith(("running_mean", "running_var"))]
    for weight in [*reference.parameters(), *statistics]:
        if weight.is_floating_point():  # so that weights which start equal cannot stand in for each other
            weight.add_(torch.randn_like(weight) * 0.1 * (float(weight.abs().mean()) or 0.5))
    candidate.load_state_dict(reference.state_dict())
    coarse = None  # shows how far TF32 moves the task's own output
    if row["precision"] == "fp32" and "tl.dot(" in row["triton_code"] and '"ieee"' not in row["triton_code"]:
        coarse = build(type(reference), task, row["mode"])
        coarse.load_state_dict(map_tensors(to_tf32, reference.state_dict()))
    dtype = DTYPES[row["precision"]]
    cast_model(reference, dtype)
    cast_model(candidate, dtype)
    torch.backends.cudnn.allow_tf32 = False

    worst = 0.0
    for trial in range(TRIALS):
        torch.manual_seed(trial)
        inputs = map_tensors(lambda tensor: cast(tensor, dtype), task.get_inputs())
        signed = trial == TRIALS - 1
        inputs = map_tensors(flip_signs, inputs) if signed else inputs
        # The reference stays on the CPU, where a task is sure to run, unless it draws: a GPU's numbers are others.
        try:
            expected, draws = call(reference, inputs, "cpu", trial)
        except (RuntimeError, ValueError, AssertionError):
            if not signed:
                raise
            continue  # outside the model's domain
        rounding = 0.0
        if coarse is not None:
            with contextlib.suppress(AssertionError):  # an index that it returns may have changed
                rounding = error_between(call(coarse, map_tensors(to_tf32, inputs), "cpu", trial)[0], expected)
        if draws and device != "cpu":
            expected, _ = call(reference, inputs, device, trial)
        got, _ = call(candidate, inputs, device, trial)
        worst = max(worst, error_between(got, expected) - min(TF32_SLACK * rounding, MOST_FOR_TF32))
        if row["backward"] and trial == 0:
            most = GRADIENT_TOLERANCES[row["precision"]]
            compare_gradients(gradients(candidate, inputs, device), gradients(reference, inputs, "cpu"), most)
    return worst


def check_in_child(row: Row, options: argparse.Namespace, scratch: str, results: Connection) -> None:
    outcome: float | str
    try:
        if options.confined:
            confine(scratch)
    except OSError as error:
        outcome = f"it was not run, since it cannot be confined here (see --unconfined): {error}"
    else:
        try:
            torch.set_num_threads(1)
            outcome = check(row, options.device, Path(scratch))
        except Exception as error:
            outcome = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    results.send_bytes(json.dumps(outcome).encode())  # not a pickle, which the row's code could fill


def receive(results: Connection) -> float | str:
    try:
        outcome = json.loads(results.recv_bytes(1 << 16))
    except (EOFError, OSError, ValueError):
        return "the process died"
    return outcome if isinstance(outcome, float) else str(outcome)


def check_all(rows: Iterator[Row], options: argparse.Namespace) -> Iterator[tuple[Row, float | str]]:
    """Each row has a process of its own, since one faulty kernel spoils its CUDA context."""
    for name in [name for name in os.environ if not name.startswith(KEPT_VARIABLES)]:
        del os.environ[name]
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["__main__", "torch", "triton", "pyarrow.parquet"])
    running = {}
    while True:
        while len(running) < options.jobs and (row := next(rows, None)):
            reader, writer = context.Pipe(duplex=False)
            scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
            process = context.Process(target=check_in_child, args=(row, options, scratch.name, writer))
            process.start()
            writer.close()
            running[reader] = (row, process, time.monotonic() + options.timeout, scratch)
        if not running:
            return
        ready = wait(list(running), timeout=1)
        for reader in [reader for reader in running if reader in ready or time.monotonic() > running[reader][2]]:
            row, process, _, scratch = running.pop(reader)
            outcome = receive(reader) if reader in ready else f"no result in {options.timeout:g} s"
            process.kill()
            process.join()
            reader.close()
            scratch.cleanup()
            yield row, outcome


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("--jobs", type=int, default=min(len(os.sched_getaffinity(0)), 16))
    parser.add_argument("--tolerance", type=float, help=f"by default, by the row's precision: {TOLERANCES}")
    parser.add_argument("--timeout", type=float, default=300, help="seconds for one row")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--unconfined", dest="confined", action="store_false", help="where namespaces are forbidden")
    arguments = parser.parse_args()
    if arguments.device != "cpu" and not torch.cuda.is_available():
        parser.error("there is no GPU")

    columns = ["uuid", "entry_point", "python_code", "triton_code", "precision", "mode", "backward"]
    file = pyarrow.parquet.ParquetFile(arguments.dataset)
    batches = file.iter_batches(64, columns=[name for name in columns if name in file.schema_arrow.names])
    rows = (
        {"precision": "fp32", "mode": "eval", "backward": False} | row for batch in batches for row in batch.to_pylist()
    )
    errors, total = [], 0
    for row, outcome in check_all(rows, arguments):
        total += 1
        if isinstance(outcome, float) and outcome <= (arguments.tolerance or TOLERANCES[row["precision"]]):
            errors.append(outcome)
        else:
            detail = outcome if isinstance(outcome, str) else f"the error is {outcome:.3g}"
            print(f"FAILED row {row['uuid']} ({row['entry_point']}): {detail}", flush=True)
        if total % 10 == 0:
            print(f"{total} rows checked, {len(errors)} match", file=sys.stderr, flush=True)
    print(f"{len(errors)} of {total} rows match; the largest error among them is {max(errors, default=0):.3g}")
    return 0 if 0 < total == len(errors) else 1


if __name__ == "__main__":
    sys.exit(main())
