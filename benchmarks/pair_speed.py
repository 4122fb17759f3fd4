"""How fast pairs are on a GPU, beside eager PyTorch and `torch.compile`.

    python benchmarks/pair_speed.py build runs/speed [--kernelbench CHECKOUT] [--generator writer] [--backward]
    python benchmarks/pair_speed.py time runs/speed [--only PATTERN] [--json FILE]

`build` makes a pair for each task of `pair_tasks/` in fp32 and bf16, and for KernelBench's levels 1 and 2 in fp32.
`time` reads only the folder's `pairs.jsonl`, so it may run on another machine. It has the judge check and time each
pair against eager PyTorch, and those of `pair_tasks/` against `torch.compile` too. The share of bandwidth is the
judge's `roofline_share`: all of a task's kernels against one pass over its inputs, weights and outputs. Flags that are
not listed here go to `kettlecorn build` or `kettlecorn judge`. The exit status is 1 if a task has no pair or no times.

Pairs that were built with `--backward` are timed with their backward passes, against eager PyTorch alone.
"""

import argparse
import dataclasses
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

PRECISIONS = ["fp32", "bf16"]
LEVELS = ["level1", "level2"]
# A task's name says which targets it counts for, besides those that all count for.
MEMORY_BOUND = re.compile(r"^tasks/(pointwise|row|column|window|scan|gather|scatter)_|^tasks/.*_(decode|depthwise)$")
LIBRARY_CALL = re.compile(r"^tasks/(product|attention)_plain")


@dataclass
class Pair:
    name: str  # such as tasks/row_rms_norm or level2/9_Matmul_Subtract_Multiply_ReLU
    precision: str
    task: str | None
    candidate: str | None
    generator: str | None
    failure: str | None
    backward: bool = False


@dataclass
class Result:
    name: str
    precision: str
    generator: str | None
    failure: str | None
    pair_ms: float | None = None
    eager_ms: float | None = None
    compile_ms: float | None = None
    against_eager: float | None = None
    against_compile: float | None = None
    bandwidth_share: float | None = None


@dataclass
class Target:
    name: str
    target: float
    value: float | None  # over the tasks that were timed
    timed: int
    tasks: int
    outcome: str


def kettlecorn(*arguments: object, statuses: tuple[int, ...] = (0,)) -> str:
    command = [sys.executable, "-m", "kettlecorn", *map(str, arguments), "--json"]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if done.returncode not in statuses:
        sys.exit(f"`kettlecorn {arguments[0]}` ended with status {done.returncode}")
    return done.stdout


def failure_of(outcome: dict[str, Any]) -> str:
    return " ".join(f"{outcome['reason']}: {outcome['message'] or ''}".split())


def build_pairs(tasks: dict[str, Path], precision: str, folder: Path, flags: list[str]) -> Iterator[Pair]:
    run = folder / precision
    settings = ["--precision", precision, "--rules", "strict", "--keep-benchmarks", "--prune"]
    with tempfile.TemporaryDirectory() as chosen:
        for name, path in tasks.items():
            Path(chosen, name).parent.mkdir(exist_ok=True)
            shutil.copyfile(path, Path(chosen, f"{name}.py"))
        kettlecorn("build", "--synthetic-data-dir", chosen, "--run-dir", run, *settings, *flags)
    for name, path in tasks.items():
        # The dataset would not do: it keeps one of the tasks that differ only in their sizes.
        shown = json.loads(kettlecorn("show", run, path.stem, "--in", f"{name}.py", "--task", "--candidate"))
        if shown["reason"] == "bad_task" and not name.startswith("tasks/"):
            print(f"{name} is left out, since no answer to it can be scored: {failure_of(shown):.200}")
            continue
        verified = shown["pure"] and shown["reason"] in (None, "duplicate")
        yield Pair(
            name=name,
            precision=precision,
            task=shown["task_code"],
            candidate=shown["candidate_code"],
            generator=shown.get("generator"),
            failure=None if verified else f"no pair, {failure_of(shown)}",
            backward="--backward" in flags,
        )


def build(options: argparse.Namespace, flags: list[str]) -> bool:
    suites = {"tasks": options.tasks}
    if options.kernelbench:
        suites |= {level: options.kernelbench / "KernelBench" / level for level in LEVELS}
    if missing := [path for path in suites.values() if not path.is_dir()]:
        sys.exit(f"{missing[0]} is not a folder")
    tasks = {f"{suite}/{path.stem}": path for suite, root in suites.items() for path in sorted(root.glob("*.py"))}
    tasks = {name: path for name, path in tasks.items() if re.search(options.only, name)}
    pairs: list[Pair] = []
    for precision in options.precisions:
        if chosen := {name: path for name, path in tasks.items() if precision == "fp32" or name.startswith("tasks/")}:
            pairs += build_pairs(chosen, precision, options.folder, flags)
    if not pairs:
        sys.exit("no task was chosen")
    (options.folder / "pairs.jsonl").write_text("".join(json.dumps(dataclasses.asdict(pair)) + "\n" for pair in pairs))
    failed = [pair for pair in pairs if pair.failure]
    for pair in failed:
        print(f"{pair.name} {pair.precision}: {pair.failure:.300}")
    print(f"{len(pairs) - len(failed)} of {len(pairs)} pairs were built")
    return not failed


def judge(pairs: list[Pair], precision: str, baseline: str, flags: list[str]) -> dict[str, dict[str, Any]]:
    if not pairs:
        return {}
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as batch:
        batch.writelines(json.dumps({"id": p.name, "task": p.task, "reply": p.candidate}) + "\n" for p in pairs)
        batch.flush()
        # `build` has made the executor's memory checks.
        settings = ["--precision", precision, "--rules", "strict", "--baseline", baseline, "--executor-seconds", 0]
        settings += ["--backward"] * pairs[0].backward
        printed = kettlecorn("judge", "--batch", batch.name, *settings, *flags, statuses=(0, 1, 3))
    verdicts = [json.loads(line) for line in printed.split("\n") if line]
    return {verdict["candidate"]: verdict for verdict in verdicts}


def untimed(verdict: dict[str, Any] | None) -> str | None:
    """Why a verdict has no time, if it has none."""
    if verdict is None:
        return "the judge gave no verdict"
    if verdict["status"] != "correct":
        return f"{verdict['status']}, {failure_of(verdict)}"
    return None if verdict["timing"] else "correct, but not timed: that takes a GPU, and the task's full size"


def time_pairs(pairs: list[Pair], precision: str, flags: list[str]) -> Iterator[Result]:
    eager = judge([pair for pair in pairs if not pair.failure], precision, "eager", flags)
    own = [pair for pair in pairs if pair.name.startswith("tasks/") and not pair.backward]
    own = [pair for pair in own if not untimed(eager.get(pair.name))]
    compiled = judge(own, precision, "compile", flags)
    for pair in pairs:
        first, second = eager.get(pair.name), compiled.get(pair.name)
        failure = pair.failure or untimed(first) or (untimed(second) if pair in own else None)
        result = Result(pair.name, precision, pair.generator, failure)
        if first and not failure:
            result.pair_ms = first["timing"]["candidate_ms"]
            result.eager_ms, result.against_eager = first["timing"]["reference_ms"], first["speedup"]
            if second:
                result.compile_ms, result.against_compile = second["timing"]["reference_ms"], second["speedup"]
            if MEMORY_BOUND.search(pair.name) and not pair.backward:
                result.bandwidth_share = first["timing"]["roofline_share"]
        yield result


def target(
    name: str,
    least: float,
    values: list[float | None],
    over: Callable[[list[float]], float] = statistics.geometric_mean,
) -> Target:
    """Leaving out a hard task raises a mean, so a target is met only if every one of its tasks was timed."""
    timed = [value for value in values if value is not None]
    value = over(timed) if timed else None
    outcome = "incomplete" if value is None or len(timed) < len(values) else "met" if value >= least else "missed"
    return Target(name, least, value, len(timed), len(values), outcome)


def targets(results: list[Result], backward: bool) -> list[Target]:
    def of(pattern: str | re.Pattern[str], precision: str) -> list[Result]:
        return [result for result in results if result.precision == precision and re.search(pattern, result.name)]

    if backward:
        both = {precision: [result.against_eager for result in of("^tasks/", precision)] for precision in PRECISIONS}
        return [target(f"both passes against eager, {p}", 1.0, speedups) for p, speedups in both.items() if speedups]
    rows = [
        target(f"tasks against compile, {p}", 1.0, [r.against_compile for r in of("^tasks/", p)]) for p in PRECISIONS
    ]
    for precision in PRECISIONS:
        speedups = [result.against_eager for result in of("^tasks/", precision)]
        rows.append(target(f"tasks against eager, {precision}", 1.4, speedups))
        rows.append(target("  the worst of them", 0.5, speedups, min))
    rows.append(target("KernelBench level 2 against eager", 1.2, [r.against_eager for r in of("^level2/", "fp32")]))
    rows.append(target("against cuBLAS and SDPA, bf16", 0.85, [r.against_eager for r in of(LIBRARY_CALL, "bf16")]))
    for precision in PRECISIONS:
        shares = [result.bandwidth_share for result in of(MEMORY_BOUND, precision)]
        rows.append(target(f"memory-bound, share of bandwidth, {precision}", 0.8, shares))
    return [row for row in rows if row.tasks]


def describe(result: Result) -> str:
    label = f"{result.name:<40.39}{result.precision:<6}{result.generator or '':<9}"
    if result.failure:
        return f"{label}{result.failure:.200}"
    text = f"{label}{result.pair_ms:>9.3f}{result.eager_ms:>9.3f}{result.against_eager:>9.2f}x"
    if result.compile_ms:
        text += f"{result.compile_ms:>9.3f}{result.against_compile:>11.2f}x"
    return text + (f"{result.bandwidth_share:>11.0%}" if result.bandwidth_share else "")


def time(options: argparse.Namespace, flags: list[str]) -> bool:
    built = options.folder / "pairs.jsonl"
    if not built.is_file():
        sys.exit(f"there is no {built}: run `build` first")
    pairs = [Pair(**json.loads(line)) for line in built.read_text().splitlines()]
    pairs = [pair for pair in pairs if pair.precision in options.precisions and re.search(options.only, pair.name)]
    if not pairs:
        sys.exit("no task was chosen")
    gpu = torch.cuda.get_device_name(0) if torch.cuda.is_available() else None
    print(f"{gpu}; times in ms" if gpu else "no GPU: pairs are only checked")
    print(f"{'task':<55}{'pair':>9}{'eager':>9}{'vs eager':>10}{'compile':>9}{'vs compile':>12}{'bandwidth':>11}")
    results: list[Result] = []
    for precision in options.precisions:
        for result in time_pairs([pair for pair in pairs if pair.precision == precision], precision, flags):
            results.append(result)
            print(describe(result), flush=True)

    rows = targets(results, pairs[0].backward)
    print(f"\n{'geometric mean':<42}{'value':>7}{'target':>8}{'timed':>12}")
    for row in rows:
        value = "" if row.value is None else f"{row.value:.2f}"
        print(f"{row.name:<42}{value:>7}{row.target:>8.2f}{f'{row.timed} of {row.tasks}':>12}  {row.outcome}")
    if options.json:
        report = {"gpu": gpu, "only": options.only, "tasks": results, "targets": rows}
        options.json.write_text(json.dumps(report, default=dataclasses.asdict, indent=2) + "\n")
    return not any(result.failure for result in results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    steps = parser.add_subparsers(required=True, metavar="{build,time}")
    building, timing = steps.add_parser("build", allow_abbrev=False), steps.add_parser("time", allow_abbrev=False)
    for step, run in ((building, build), (timing, time)):
        step.set_defaults(run=run)
        step.add_argument("folder", type=Path, help="where the pairs are kept")
        step.add_argument("--only", default="", metavar="PATTERN", help="such as tasks/row_ or level2/")
        step.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS)
    building.add_argument("--tasks", type=Path, default=Path(__file__).parent / "pair_tasks", help="another folder")
    building.add_argument("--kernelbench", type=Path, metavar="CHECKOUT")
    timing.add_argument("--json", type=Path, metavar="FILE", help="also write every figure here")
    options, flags = parser.parse_known_args()
    sys.exit(not options.run(options, flags))


if __name__ == "__main__":
    main()
