"""Runs kernels on a GPU and on the CPU executor, from the same memory, and compares all that they write.

    python benchmarks/executor_agreement.py --random 300 --libdevice --jobs 16 [DATASET.parquet]

A dataset's pairs are run outside any sandbox, so give only one whose code you trust.
"""

import argparse
import collections
import functools
import importlib.util
import inspect
import itertools
import multiprocessing
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow.parquet
import torch
import triton
import triton.language as tl
from triton.language.extra.cuda import libdevice

from kettlecorn import cpu

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from executor.random_kernels import generate

DEVICE = "cuda"
TOLERANCE = {2: 1e-2, 4: 1e-4, 8: 1e-4}  # of |GPU's| + its root mean square, by the float's bytes
plain_run = triton.JITFunction.run
errors: dict[str, float] = {}  # this job's worst for each kernel, as a share of the tolerance


def error_of(found: torch.Tensor, expected: torch.Tensor, before: torch.Tensor) -> float:
    if not found.is_floating_point():
        return 0.0 if torch.equal(found, expected) else float("inf")
    tolerance = TOLERANCE.get(found.element_size(), 0.0)
    found, expected, before = found.double(), expected.double(), before.double()
    differs = (found != expected) & ~(found.isnan() & expected.isnan())
    if not differs.any():
        return 0.0
    scale = expected[expected.isfinite() & (expected != before)].square().mean().sqrt().nan_to_num()
    shares = (found - expected).abs() / (tolerance * (expected.abs() + scale))
    return shares[differs].nan_to_num(float("inf"), float("inf")).max().item()


def run_on_both(kernel: Any, *arguments: Any, **keywords: Any) -> Any:
    storages: dict[int, torch.UntypedStorage] = {}

    def twin(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        storage = storages.setdefault(value.untyped_storage().data_ptr(), value.untyped_storage().cpu().clone())
        return torch.empty(0, dtype=value.dtype).set_(storage, value.storage_offset(), value.shape, value.stride())

    twins = [twin(each) for each in arguments]
    tensors = [
        (on_gpu, on_cpu, on_cpu.clone())
        for on_gpu, on_cpu in zip(arguments, twins, strict=True)
        if torch.is_tensor(on_cpu)
    ]
    compiled = plain_run(kernel, *arguments, **keywords)
    cpu.enable(threads=1)
    try:
        plain_run(kernel, *twins, **keywords)
    finally:
        cpu.disable()
    worst = max(error_of(on_cpu, on_gpu.cpu(), before) for on_gpu, on_cpu, before in tensors)
    errors[kernel.__name__] = max(worst, errors.get(kernel.__name__, 0.0))
    return compiled


def load(source: str, path: Path) -> Any:
    path.write_text(source)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    sys.modules[path.stem] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def random_job(seed: int, folder: Path) -> None:
    case = generate(seed)
    case.run(case.load(folder / "kernel.py"), DEVICE)


def pair_job(row: dict[str, str], folder: Path) -> None:
    task, candidate = load(row["python_code"], folder / "task.py"), load(row["triton_code"], folder / "candidate.py")
    given = task.get_init_inputs()
    arguments, keywords = given if len(given) == 2 and isinstance(given[1], dict) else (given, {})
    model = getattr(candidate, row["entry_point"] + "New")(*arguments, **keywords).eval().to(DEVICE)
    with torch.no_grad():
        model(*(each.to(DEVICE) if torch.is_tensor(each) else each for each in task.get_inputs()))


@triton.jit
def call_libdevice(a, b, c, d, out, NAME: tl.constexpr, ARITY: tl.constexpr):
    i = tl.arange(0, 256)
    operands = (tl.load(a + i), tl.load(b + i), tl.load(c + i), tl.load(d + i))
    tl.store(out + i, getattr(libdevice, NAME)(*operands[:ARITY]))


def libdevice_job(name: str, folder: Path) -> None:
    """Tries the function on the first operand types that it takes."""
    arity = len(inspect.signature(getattr(libdevice, name)).parameters) - 1
    choices = [torch.float32, torch.int32, torch.uint32, torch.float64, torch.int64, torch.uint64]
    for first, rest in sorted(itertools.product(choices, repeat=2), key=lambda pair: pair[0] != pair[1]):
        numbers = torch.randn(4, 256, dtype=torch.float64) * torch.tensor([0.5, 3.0]).repeat(128)
        operands = [
            (row if dtype.is_floating_point else (row * 3).long()).to(dtype).to(DEVICE)
            for row, dtype in zip(numbers, [first, rest, rest, rest], strict=True)
        ]
        try:
            call_libdevice[(1,)](*operands, torch.zeros(256, dtype=torch.float64, device=DEVICE), name, arity)
            return
        except triton.CompilationError:
            continue


def work(job: tuple[str, str, Callable[[Path], None]]) -> tuple[str, str, dict[str, float], str]:
    group, name, run = job
    torch.set_num_threads(1)
    torch.manual_seed(0)
    triton.JITFunction.run = run_on_both
    errors.clear()
    try:
        with tempfile.TemporaryDirectory() as folder:
            run(Path(folder))
    except Exception as error:
        return group, name, errors | {"the next kernel": float("inf")}, f"{type(error).__name__}: {error}"[:300]
    return group, name, dict(errors), ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", nargs="?", type=Path)
    parser.add_argument("--random", type=int, default=300, metavar="N", help="how many seeded random kernels")
    parser.add_argument("--libdevice", action="store_true", help="also one kernel for each libdevice function")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    rows = pyarrow.parquet.read_table(options.dataset, use_threads=False).to_pylist() if options.dataset else []
    names = [name for name, value in vars(libdevice).items() if inspect.isfunction(value) and options.libdevice]
    jobs = [("pairs", row["entry_point"], functools.partial(pair_job, row)) for row in rows]
    jobs += [("libdevice", name, functools.partial(libdevice_job, name)) for name in names]
    jobs += [("random", f"seed {seed}", functools.partial(random_job, seed)) for seed in range(options.random)]
    shares = collections.defaultdict(list)
    with multiprocessing.get_context("fork").Pool(options.jobs) as pool:
        for group, name, found, failure in pool.imap_unordered(work, jobs):
            shares[group] += found.values()
            for kernel, share in found.items():
                if share > 1:
                    print(f"{group}, {name}, {kernel}: {failure or f'{share:.3g} times the tolerance'}", flush=True)
    for group, values in shares.items():
        agreeing = [share for share in values if share <= 1]
        worst = max(agreeing, default=0)
        print(f"{group}: {len(agreeing)} of {len(values)} kernels agree, the worst at {worst:.2g} of the tolerance")
    return int(any(share > 1 for values in shares.values() for share in values))


if __name__ == "__main__":
    sys.exit(main())
