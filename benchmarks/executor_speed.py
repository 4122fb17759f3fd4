"""Times the CPU executor against Triton's interpreter and eager PyTorch, all on one core.

    python benchmarks/executor_speed.py [KERNEL...]

The executor's time includes all its checks: poisoning the output, the launch, and looking for unwritten elements.
Each figure is the least processor time of the runs begun in half a second. Every result is compared with PyTorch's.
"""

import argparse
import concurrent.futures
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
Hook = Callable[[torch.Tensor], object]


def best_seconds(work: Callable[[], object]) -> float:
    times: list[float] = []
    while sum(times) < 0.5:
        start = time.thread_time()
        work()
        times.append(time.thread_time() - start)
    return min(times)


def timed(make: Callable[[int], Case], prepare: Hook, finish: Hook) -> float:
    case = make(SIDE)
    expected = case.eager()
    out = torch.zeros_like(expected)

    def run() -> None:
        out.zero_() if case.accumulates else prepare(out)
        case.launch(out)
        finish(out)

    small = make(SIDE // 20)
    small.launch(torch.zeros_like(small.eager()))  # pays for imports
    seconds = best_seconds(run)
    torch.testing.assert_close(out, expected, rtol=1e-2, atol=1e-2 * expected.float().std().item())
    return seconds


def interpreted_seconds(names: list[str]) -> list[float]:
    """Triton chooses its interpreter on import, so that runs in other processes: one for every two cores."""
    environment = os.environ | {"TRITON_INTERPRET": "1", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    count = min(len(names), max(1, len(os.sched_getaffinity(0)) // 2))
    commands = [[sys.executable, __file__, *names[first::count]] for first in range(count)]
    with concurrent.futures.ThreadPoolExecutor(count) as pool:
        replies = pool.map(lambda command: json.loads(subprocess.check_output(command, env=environment)), commands)
        seconds = {name: value for reply in replies for name, value in reply.items()}
    return [seconds[name] for name in names]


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
        print(json.dumps({name: timed(known[name], id, id) for name in names}))
        return
    interpreted = interpreted_seconds(names)

    from kettlecorn import cpu

    cpu.warm_up()
    memory = [in_child(lambda name=name: extra_memory(name)) for name in names]
    cpu.enable(threads=1)
    print(f"{'kernel':<14}{'interpreter':>13}{'executor':>11}{'eager':>11}{'faster':>9}{'of eager':>10}{'memory':>8}")
    speedups, slowdowns = [], []
    for name, slow, extra in zip(names, interpreted, memory, strict=True):
        ours = timed(known[name], cpu.mark_uninitialised, cpu.check_initialised)
        eager = best_seconds(known[name](SIDE).eager)
        speedups.append(slow / ours)
        slowdowns.append(ours / eager)
        times = f"{slow * 1e3:>10.0f} ms{ours * 1e3:>8.2f} ms{eager * 1e3:>8.2f} ms"
        print(f"{name:<14}{times}{speedups[-1]:>8.0f}x{slowdowns[-1]:>9.1f}x{extra:>7.2f}x")
    print(f"faster than the interpreter: {statistics.geometric_mean(speedups):.0f}x, at least {min(speedups):.0f}x")
    print(f"time over eager PyTorch's: {statistics.geometric_mean(slowdowns):.1f}x")
    print(f"memory beyond the tensors: at most {max(memory):.2f}x their size")


if __name__ == "__main__":
    main()
