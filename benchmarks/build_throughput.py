"""Modules per second of `kettlecorn build`, against a fresh process for each module on the same cores.

The sources are built once to get tasks. The same tasks are then compiled and verified twice, with empty caches: by one
`build`, and by one `build` for each task, as many at a time as there are jobs. With every module, the second pays for
importing torch: to compile, to judge and to look for duplicates. Mining is in neither, since a fresh process cannot be
asked for one class of a repository; the first build's rate, which includes it, is printed too.
"""

import argparse
import json
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import pyarrow.parquet


@dataclass
class Build:
    classes: int
    verified: int
    rows: int
    seconds: float
    peak_bytes: int  # of the main process alone


def build(arguments: list[str], folder: Path, log: IO[str] | None = None) -> Build:
    """What it prints goes to `log`, or without one is shown only if it fails."""
    command = [sys.executable, "-m", "kettlecorn", "build", *arguments, "--run-dir", str(folder / "run")]
    command.append("--keep-benchmarks")
    environment = {**os.environ, "KETTLECORN_CACHE": str(folder / "cache")}
    start, peak = time.monotonic(), 0
    with tempfile.TemporaryFile("w+") as hidden:
        process = subprocess.Popen(command, env=environment, stdout=log or hidden, stderr=log or hidden)
        while process.poll() is None:
            # The launcher becomes the executable, and the kernel starts the high-water mark afresh when it does.
            status = Path(f"/proc/{process.pid}/status").read_text()
            if "kettlecorn" in status.partition("\n")[0] and (found := re.search(r"Vm(?:HWM|RSS):\s*(\d+)", status)):
                peak = max(peak, int(found[1]) * 1024)
            time.sleep(0.05)
        if process.returncode != 0:
            hidden.seek(0)
            sys.exit(hidden.read() or "the build failed")
    summary = json.loads((folder / "run/summary.json").read_text())
    return Build(summary["classes"], summary["verified"], summary["rows"], time.monotonic() - start, peak)


def processor_seconds() -> float:
    """Of all the builds that have ended. Unlike the clock, this counts little of what else the machine does."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def report(title: str, result: Build) -> None:
    print(
        f"{title:<26} {result.classes:>4} modules, {result.verified:>4} verified, {result.seconds:6.1f} s, "
        f"{result.classes / result.seconds:5.2f} modules/s, main process {result.peak_bytes / 1e6:.0f} MB",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sources", nargs="*", default=["pypi:vit-pytorch"])
    parser.add_argument("--dataset", type=Path, help="take the tasks from this dataset, and skip the first build")
    parser.add_argument("--limit", type=int, default=0, help="classes in the first build")
    parser.add_argument("--modules", type=int, default=96, help="tasks to compare on, drawn at random")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    device, jobs = ["--device", arguments.device], ["--jobs", str(arguments.jobs)]

    with tempfile.TemporaryDirectory() as name:
        root, dataset = Path(name), arguments.dataset
        if dataset is None:
            whole = build([*arguments.sources, "--limit", str(arguments.limit), *device, *jobs], root / "whole")
            report("from sources, with mining", whole)
            dataset = root / "whole/run/datasets/dataset.parquet"
        tasks = pyarrow.parquet.read_table(dataset, columns=["entry_point", "python_code"]).to_pylist()
        tasks = random.Random(0).sample(tasks, min(arguments.modules, len(tasks)))
        if not tasks:
            sys.exit("the dataset has no rows")
        folders = [root / "tasks" / str(number) for number in range(len(tasks))]
        for folder, task in zip(folders, tasks, strict=True):
            folder.mkdir(parents=True)
            (folder / f"{task['entry_point']}.py").write_text(task["python_code"])

        before = processor_seconds()
        warm = build(["--synthetic-data-dir", str(root / "tasks"), *device, *jobs], root / "warm")
        report("one build", warm)
        between = processor_seconds()

        def build_alone(folder: Path) -> Build:
            return build(["--synthetic-data-dir", str(folder), *device, "--jobs", "1"], root / "fresh" / folder.name)

        start = time.monotonic()
        with ThreadPoolExecutor(arguments.jobs) as pool:
            singles = list(pool.map(build_alone, folders))
        verified, rows = sum(one.verified for one in singles), sum(one.rows for one in singles)
        peak = max(one.peak_bytes for one in singles)
        fresh = Build(len(singles), verified, rows, time.monotonic() - start, peak)
        report("a fresh process for each", fresh)
    print(f"{fresh.seconds / warm.seconds:.1f}x the modules per second, with {arguments.jobs} jobs")
    one, each = (between - before) / len(tasks), (processor_seconds() - between) / len(tasks)
    print(f"{each / one:.1f}x by processor time: {one:.1f} s for a module, against {each:.1f} s")


if __name__ == "__main__":
    main()
