"""The judge on the definitions that SOL-ExecBench and FlashInfer-Bench publish.

    python benchmarks/definitions.py examples SOL_EXECBENCH_CHECKOUT [--filter REGEX] [--device cpu|cuda]
    python benchmarks/definitions.py references TRACE_FOLDER [--filter REGEX] [--workloads N] [--device cpu|cuda]

`examples` judges each example's solution, those in PyTorch under `--rules none`, and a copy whose last output is scaled
by 1.05 or, in C++, whose odd blocks repeat the even ones. `references` judges the reference of each definition in a
trace folder as its own candidate, on at most N of its workloads, spread evenly over their sizes. Other flags go to
`kettlecorn judge`.
"""

import argparse
import collections
import json
import math
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

SCALED = """

def damaged(*arguments):
    result = {function}(*arguments)
    outputs = arguments if result is None else result if isinstance(result, tuple | list) else [result]
    outputs[-1].mul_(1.05)
    return result
"""


def judge(task: Path, candidates: list[Path], flags: list[str]) -> list[dict[str, Any]]:
    command = [sys.executable, "-m", "kettlecorn", "judge", task, *candidates, "--json", *flags]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode not in (0, 1):
        sys.exit(result.stdout + result.stderr)
    return [json.loads(line) for line in result.stdout.splitlines()]


def describe(verdict: dict[str, Any]) -> str:
    counts = collections.Counter(workload["reason"] or "not run" for workload in verdict["workloads"])
    workloads = ", ".join(f"{count} {reason}" for reason, count in counts.items())
    return f"{verdict['status']} ({verdict['reason']}) [{workloads}] {verdict['message'][:140]}"


def damage(solution: dict[str, Any]) -> dict[str, Any]:
    file, function = solution["spec"]["entry_point"].split("::")
    for source in solution["sources"]:
        if source["path"] == file and file.endswith(".py"):
            source["content"] += SCALED.format(function=function)
            solution["spec"]["entry_point"] = f"{file}::damaged"
        elif source["path"].endswith(".cu"):
            source["content"] = source["content"].replace("blockIdx.x", "(blockIdx.x & ~1u)")
    return solution


def judge_examples(options: argparse.Namespace, flags: list[str], scratch: Path) -> None:
    for file in sorted(options.folder.glob("examples/*/*/solution*.json")):
        name = str(file.parent.relative_to(options.folder / "examples"))
        if re.search(options.filter, name):
            solution = json.loads(file.read_text())
            rules = ["--rules", "none"] if solution["spec"]["languages"] == ["pytorch"] else []
            (scratch / "damaged.json").write_text(json.dumps(damage(solution)))
            intact, damaged = judge(file.parent, [file, scratch / "damaged.json"], [*rules, *flags])
            print(f"{name}\n  intact: {describe(intact)}\n  damaged: {describe(damaged)}", flush=True)


def with_fewer_workloads(file: Path, root: Path, most: int, scratch: Path) -> Path:
    """A trace folder with that definition alone. Its data stays where it is."""
    name = json.loads(file.read_text())["name"]
    lines = [line for listed in root.glob("workloads/**/*.jsonl") for line in listed.read_text().splitlines()]
    traces = [trace for trace in map(json.loads, filter(None, lines)) if trace["definition"] == name]
    traces.sort(key=lambda trace: math.prod(trace["workload"]["axes"].values()))
    places = sorted({round(i * (len(traces) - 1) / max(most - 1, 1)) for i in range(min(most, len(traces)))})
    folder = scratch / name
    for part in ("definitions", "workloads"):
        (folder / part).mkdir(parents=True)
    (folder / "blob").symlink_to(root.resolve() / "blob")
    (folder / "definitions" / file.name).write_text(file.read_text())
    (folder / "workloads" / "all.jsonl").write_text("".join(json.dumps(traces[place]) + "\n" for place in places))
    return folder / "definitions" / file.name


def judge_references(options: argparse.Namespace, flags: list[str], scratch: Path) -> None:
    for file in sorted(options.folder.glob("definitions/**/*.json")):
        if re.search(options.filter, file.stem):
            started = time.monotonic()
            (scratch / "reference.py").write_text(json.loads(file.read_text())["reference"])
            task = with_fewer_workloads(file, options.folder, options.workloads, scratch) if options.workloads else file
            (verdict,) = judge(task, [scratch / "reference.py"], ["--rules", "none", *flags])
            print(f"{file.stem}: {describe(verdict)} {time.monotonic() - started:.0f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["examples", "references"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--filter", default="")
    parser.add_argument("--workloads", type=int)
    options, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        (judge_examples if options.what == "examples" else judge_references)(options, flags, Path(scratch))


if __name__ == "__main__":
    main()
