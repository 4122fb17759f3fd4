"""The kernel writer beside Inductor, on the same tasks: processor time to make and verify a pair, and its length."""

import argparse
import random
import statistics
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet
from build_throughput import processor_seconds


def build(folder: Path, generator: str) -> tuple[float, dict[str, int]]:
    """The processor time, and the characters of each task's pair."""
    before = processor_seconds()
    flags = ["--generator", generator, "--device", "cpu", "--keep-benchmarks", "--run-dir", str(folder / generator)]
    command = [sys.executable, "-m", "kettlecorn", "build", "--synthetic-data-dir", str(folder / "tasks"), *flags]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    rows = pyarrow.parquet.read_table(folder / generator / "datasets/dataset.parquet").to_pylist()
    return processor_seconds() - before, {row["id"]: len(row["triton_code"]) for row in rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="tasks are drawn from its written rows")
    parser.add_argument("folder", type=Path, help="a new folder, for the two builds")
    parser.add_argument("--count", type=int, default=48)
    arguments = parser.parse_args()

    rows = [row for row in pyarrow.parquet.read_table(arguments.dataset).to_pylist() if row["generator"] == "writer"]
    rows = random.Random(0).sample(rows, min(arguments.count, len(rows)))
    for row in rows:
        (folder := arguments.folder / "tasks" / row["id"]).mkdir(parents=True)
        (folder / f"{row['entry_point']}.py").write_text(row["python_code"])

    results = {generator: build(arguments.folder, generator) for generator in ("writer", "inductor")}
    for generator, (seconds, lengths) in results.items():
        median = statistics.median(lengths.values())
        print(f"{generator}: {len(lengths)} pairs, {seconds / len(rows):.2f} s a task, median {median:.0f} characters")
    (own_seconds, own), (other_seconds, other) = results.values()
    length = statistics.median(own[task] / other[task] for task in own.keys() & other.keys())
    print(
        f"the writer takes {own_seconds / other_seconds:.2f} of the time, and its median pair {length:.2f} of the text"
    )


if __name__ == "__main__":
    main()
