"""Reads the `eval_traces` of a run with SOL-ExecBench's or FlashInfer-Bench's own classes.

    pip install pydantic
    python scripts/check_traces.py CHECKOUT RUN_DIR

CHECKOUT is either benchmark's repository. Only its data classes are imported, so its GPU libraries are not needed.
"""

import argparse
import collections
import importlib
import json
import sys
from pathlib import Path
from types import ModuleType
from typing import Any


def import_alone(root: Path, name: str) -> ModuleType:
    """Without running the `__init__.py` of the packages above it."""
    parts = name.split(".")
    for depth in range(1, len(parts)):
        package = sys.modules[".".join(parts[:depth])] = ModuleType(".".join(parts[:depth]))
        package.__path__ = [str(root.joinpath(*parts[:depth]))]
    return importlib.import_module(name)


def read_sol(checkout: Path, folder: Path) -> list[Any]:
    data = import_alone(checkout / "src", "sol_execbench.core.data")
    traces = []
    for file in folder.rglob("traces.json"):
        data.Solution.model_validate_json(file.with_name("solution.json").read_text())
        traces += map(data.Trace.model_validate, json.loads(file.read_text()))
    return traces


def read_flashinfer(checkout: Path, folder: Path) -> list[Any]:
    trace_set = import_alone(checkout, "flashinfer_bench.data").TraceSet.from_path(folder)
    traces = [trace for listed in trace_set.traces.values() for trace in listed]
    if missing := {trace.solution for trace in traces if trace_set.get_solution(trace.solution) is None}:
        sys.exit(f"the traces name solutions that are missing: {sorted(missing)}")
    return traces


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("run_dir", type=Path)
    options = parser.parse_args()
    read = read_flashinfer if (options.checkout / "flashinfer_bench").is_dir() else read_sol
    traces = read(options.checkout, options.run_dir / "eval_traces")
    if not traces:
        sys.exit("there are no traces")
    counts = collections.Counter((trace.solution, trace.evaluation.status.value) for trace in traces)
    for (solution, status), count in sorted(counts.items()):
        print(f"{solution}: {count} {status}")


if __name__ == "__main__":
    main()
