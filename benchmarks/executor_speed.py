"""Times the CPU executor against Triton's interpreter and eager PyTorch, all on one core.

    python benchmarks/executor_speed.py [KERNEL...]

The executor's time includes all its checks: poisoning the output, the launch, and looking for unwritten elements.
Each figure is the least processor time of several runs, and every result is first compared with PyTorch's.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from executor_kernels import CASES, Case

SIDE = 1000


def best_seconds(work: Callable[[], object], budget: float) -> float:
    times: list[float] = []
    while len(times) < 2 or sum(times) < budget:
        start = time.thread_time()
        work()
        times.append(time.thread_time() - start)
    return min(times)


def checked_run(case: Case, prepare: Callable[[torch.Tensor], object], finish: Callable[[torch.Tensor], object]):
    expected = case.eager()
    out = torch.zeros_like(expected)

    def run() -> None:
        out.zero_() if case.accumulates else prepare(out)
        case.launch(out)
        finish(out)

    run()
    torch.testing.assert_close(out, expected, rtol=1e-2, atol=1e-2 * expected.float().std().item())
    return run


def status_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def extra_memory(name: str) -> float:
    """How much a process's peak memory grows in its first full-size launch, over the size of the tensors."""
    from kettlecorn import cpu

    cpu.enable(threads=1)
    make = next(case for case in CASES if case.__name__ == name)
    small, case = make(SIDE // 10), make(SIDE)
    small.launch(torch.zeros_like(small.eager()))
    out = torch.zeros_like(case.eager())
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = status_bytes("VmRSS")
    case.launch(out if case.accumulates else cpu.mark_uninitialised(out))
    return (status_bytes("VmHWM") - before) / sum(tensor.nbytes for tensor in [*case.inputs, out])


def in_child(work: Callable[[], float]) -> float:
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.write(writer, str(work()).encode())
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as result:
        text = result.read()
    os.waitpid(child, 0)
    return float(text)


def main() -> None:
    known = {case.__name__: case for case in CASES}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kernels", nargs="*", metavar="KERNEL", help=", ".join(known))
    names = parser.parse_args().kernels or list(known)
    if unknown := [name for name in names if name not in known]:
        parser.error(f"no kernel is named {unknown[0]}")
    torch.set_num_threads(1)
    torch.manual_seed(0)

    if os.environ.get("TRITON_INTERPRET") == "1":
        print(json.dumps([best_seconds(checked_run(known[name](SIDE), id, id), 0.5) for name in names]))
        return
    environment = os.environ | {"TRITON_INTERPRET": "1", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    interpreted = json.loads(subprocess.check_output([sys.executable, __file__, *names], env=environment))

    from kettlecorn import cpu

    cpu.warm_up()
    memory = [in_child(lambda name=name: extra_memory(name)) for name in names]
    cpu.enable(threads=1)
    print(f"{'kernel':<14}{'interpreter':>13}{'executor':>11}{'eager':>11}{'faster':>9}{'of eager':>10}{'memory':>8}")
    speedups, slowdowns = [], []
    for name, slow, extra in zip(names, interpreted, memory, strict=True):
        case = known[name](SIDE)
        ours = best_seconds(checked_run(case, cpu.mark_uninitialised, cpu.check_initialised), 0.5)
        eager = best_seconds(case.eager, 0.3)
        speedups.append(slow / ours)
        slowdowns.append(ours / eager)
        times = f"{slow * 1e3:>10.0f} ms{ours * 1e3:>8.2f} ms{eager * 1e3:>8.2f} ms"
        print(f"{name:<14}{times}{speedups[-1]:>8.0f}x{slowdowns[-1]:>9.1f}x{extra:>7.2f}x")
    print(f"faster than the interpreter: {statistics.geometric_mean(speedups):.0f}x, at least {min(speedups):.0f}x")
    print(f"time over eager PyTorch's: {statistics.geometric_mean(slowdowns):.1f}x")
    print(f"memory beyond the tensors: at most {max(memory):.2f}x their size")


if __name__ == "__main__":
    main()
