"""Runs KernelBench's own scoring on run folders of `kettlecorn eval`, and compares its figures with the verdicts.

    python scripts/check_kernelbench.py path/to/KernelBench runs/my-model

It needs numpy and tabulate, and writes nothing to the folders. The exit status is 1 if a figure is false.
"""

import argparse
import ast
import contextlib
import io
import json
import math
import os
import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy
from tabulate import tabulate

Verdict = dict[str, Any]
RESULTS = "eval_results.json"


def load_tools(checkout: Path) -> SimpleNamespace:
    """Takes the scripts' functions alone, since their imports and `kernelbench/__init__.py` set up cloud clients."""
    package = sys.modules["kernelbench"] = ModuleType("kernelbench")
    package.__path__ = [str(checkout / "src/kernelbench")]
    names: dict[str, Any] = {"json": json, "os": os, "np": numpy, "tabulate": tabulate}
    exec("from kernelbench.dataset import construct_kernelbench_dataset", names)
    wanted = {"patch", "analyze_greedy_eval", "check_if_eval_exists_local", "calc_pass_at_k", "calculate_pass_at_k"}
    for script in (checkout / "scripts/benchmark_eval_analysis.py", checkout / "scripts/eval_from_generations.py"):
        tree = ast.parse(script.read_text())
        tree.body = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name in wanted]
        exec(compile(tree, script, "exec"), names)
    return SimpleNamespace(**names)


def speedup_of(verdict: Verdict, baseline_ms: float) -> float:
    """NaN, which equals no figure, if the answer has no time that the baseline can be set against."""
    return baseline_ms / verdict["timing"]["candidate_ms"] if verdict["timing"] and not verdict["shrunk"] else math.nan


def figures(
    tools: SimpleNamespace, file: Path, level: int, verdicts: list[Verdict], baseline: Path
) -> Iterator[tuple[str, float, float]]:
    """Each figure's name, KernelBench's value and the true one."""
    dataset = tools.construct_kernelbench_dataset(level)
    times = json.loads(baseline.read_text())[f"level{level}"]
    problems = {number: dataset.get_problem_by_id(number).name for number in dataset.get_problem_ids()}
    timed = {number: times[name]["mean"] for number, name in problems.items() if name in times}
    solved = [one for one in verdicts if one["sample_id"] == 0 and one["status"] == "correct"]
    speedups = [speedup_of(one, timed[one["problem_id"]]) for one in solved if one["problem_id"] in timed]
    with contextlib.redirect_stdout(io.StringIO()):
        theirs = tools.analyze_greedy_eval(".", "", "", level, str(baseline), str(file.parent))
        passes = tools.calculate_pass_at_k(str(file), [1])["problems"]
    yield "correct", theirs["correct_count"], len(solved)
    yield "geometric-mean speedup", theirs["geo_mean_speedup"], statistics.geometric_mean(speedups) if speedups else 0
    for p, share in theirs["fast_p"].items():
        yield f"fast_{p}", share, sum(speedup > float(p) for speedup in speedups) / len(timed)

    by_problem: dict[int, list[Verdict]] = {}
    for one in verdicts:
        if one["status"] not in ("bad_task", "internal_error"):
            by_problem.setdefault(one["problem_id"], []).append(one)
    shares = [statistics.mean(one["status"] == "correct" for one in some) for some in by_problem.values()]
    yield "sum of pass@1", sum(problem["pass@1"] for problem in passes.values()), sum(shares)
    skipped = [number for number in problems if tools.check_if_eval_exists_local(number, 0, str(file))]
    judged = {one["problem_id"] for one in verdicts if one["device"] == "cuda" and not one["shrunk"]}
    yield "problems that its evaluator skips and no GPU judged", len(set(skipped) - judged), 0


def check(tools: SimpleNamespace, run: Path, baseline: Path) -> bool:
    verdicts = [json.loads(line) for line in (run / "eval_verdicts.jsonl").read_text().splitlines()]
    agree = True
    for level in sorted({one["level"] for one in verdicts}):
        files = [file for file in (run / RESULTS, run / f"level{level}" / RESULTS) if file.exists()]
        if not files:
            print(
                f"{run}, level {level}: no {RESULTS}, so its analysis gives no figure and its evaluator skips nothing"
            )
        for file in files:
            print(f"{file}, level {level}:")
            with tempfile.TemporaryDirectory() as folder:
                copy = Path(shutil.copy(file, folder))
                own = [one for one in verdicts if one["level"] == level]
                for name, theirs, true in figures(tools, copy, level, own, baseline):
                    same = math.isclose(theirs, true, abs_tol=1e-9)
                    print(f"  {name}: {theirs:.6g}" + ("" if same else f"  FALSE, the verdicts give {true:.6g}"))
                    agree &= same
    return agree


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--baseline", default="H100_Modal/baseline_time_torch.json", help="within results/timing")
    arguments = parser.parse_args()
    tools = load_tools(arguments.checkout.resolve())
    baseline = arguments.checkout / "results/timing" / arguments.baseline
    results = [check(tools, run, baseline) for run in arguments.runs]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
