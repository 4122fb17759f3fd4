"""How quickly, and how steadily, the judge gives timed verdicts on a GPU.

    python benchmarks/verdicts.py [--kernels 256] [--jobs N] [--full-size TASK CANDIDATE]...

Every kernel is distinct and every kernel cache is cold. Rates include starting the judge.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

Pair = tuple[str, str]

# In PyTorch, and in Triton.
FUNCTIONS = [
    ("torch.relu(x)", "tl.maximum(x, 0.0)"),
    ("torch.sigmoid(x)", "tl.sigmoid(x)"),
    ("torch.sin(x)", "tl.sin(x)"),
    ("torch.erf(x)", "tl.erf(x)"),
    ("x.abs().sqrt()", "tl.sqrt(tl.abs(x))"),
    ("x * x", "x * x"),
]

TASK = """import torch

class Model(torch.nn.Module):
    def forward(self, x):
        return {function} * {factor}

def get_inputs():
    return [torch.rand(256, {width})]

def get_init_inputs():
    return []
"""

CANDIDATE = """import torch
import triton
import triton.language as tl

@triton.jit
def kernel_{number}(source, target, count, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(source + index, mask=index < count)
    tl.store(target + index, {function} * {factor}, mask=index < count)

class ModelNew(torch.nn.Module):
    def forward(self, x):
        out = torch.empty_like(x)
        kernel_{number}[(triton.cdiv(x.numel(), 1024),)](x, out, x.numel(), BLOCK=1024)
        return out
"""


def small_pair(task: int, kernel: int, width: int = 1000) -> Pair:
    in_torch, in_triton = FUNCTIONS[task % len(FUNCTIONS)]
    factor = 1.5 + task / 64
    return (
        TASK.format(function=in_torch, factor=factor, width=width),
        CANDIDATE.format(function=in_triton, factor=factor, number=kernel),
    )


def judge(pairs: list[Pair], *flags: str) -> tuple[list[dict], list[float]]:
    """The verdicts, and the seconds from the start at which each arrived."""
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as batch:
        batch.writelines(json.dumps({"task": task, "reply": reply}) + "\n" for task, reply in pairs)
        batch.flush()
        command = [sys.executable, "-m", "kettlecorn", "judge", "--batch", batch.name, "--device", "cuda", "--json"]
        start = time.perf_counter()
        with subprocess.Popen([*command, *flags], stdout=subprocess.PIPE, text=True) as process:
            lines = [(json.loads(line), time.perf_counter() - start) for line in process.stdout]
    untimed = [verdict for verdict, _ in lines if verdict["speedup"] is None]
    if untimed or len(lines) != len(pairs):
        sys.exit(f"{len(lines) - len(untimed)} of {len(pairs)} were timed: {untimed[:1]}")
    return [verdict for verdict, _ in lines], [seconds for _, seconds in lines]


def fresh_process_seconds(pair: Pair) -> float:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, "task.py"), Path(folder, "candidate.py")]
        for file, text in zip(files, pair, strict=True):
            file.write_text(text)
        command = [sys.executable, Path(__file__).with_name("fresh_process_verdict.py"), *files]
        start = time.perf_counter()
        subprocess.run(command, env={**os.environ, "TRITON_CACHE_DIR": folder}, check=True, capture_output=True)
        return time.perf_counter() - start


def against_itself(task: int, width: int) -> Pair:
    """A task whose model is the candidate's kernel."""
    text, candidate = small_pair(task, task, width)
    return candidate.replace("ModelNew", "Model") + text[text.index("def get_inputs") :], candidate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kernels", type=int, default=256)
    parser.add_argument("--jobs", default=str(os.cpu_count()))
    parser.add_argument("--baseline-kernels", type=int, default=4, help="how many of them to judge in fresh processes")
    parser.add_argument("--full-size", nargs=2, action="append", default=[], type=Path, metavar=("TASK", "CANDIDATE"))
    options = parser.parse_args()

    alone = [small_pair(number, number) for number in range(options.kernels)]
    fresh_process_seconds(alone[0])  # both sides start with the operating system's file cache filled
    judge(alone[:1])
    baseline = statistics.median(fresh_process_seconds(pair) for pair in alone[: options.baseline_kernels])
    print(f"a fresh process for each verdict: {baseline:.2f} s", flush=True)

    grouped = [small_pair(number // 16, number) for number in range(options.kernels)]
    for name, pairs in (("each for a task of its own", alone), ("in groups of 16 for a task", grouped)):
        seconds = judge(pairs, "--jobs", options.jobs)[1][-1] / len(pairs)
        print(f"{len(pairs)} kernels, {name}: {seconds:.2f} s a verdict, {baseline / seconds:.1f}x", flush=True)
    for name, pairs in (("a new task", alone[:5]), ("a task it has seen", grouped[:5])):
        seconds = statistics.median(b - a for a, b in itertools.pairwise(judge(pairs, "--jobs", "1")[1]))
        print(f"one verdict on a warm judge, {name}: {seconds:.2f} s, {seconds / baseline:.2f} of the time", flush=True)

    selves = [against_itself(task, width) for task, width in enumerate([10, 1000, 10_000, 100_000] * 3)]
    speedups = [verdict["speedup"] for verdict in judge(selves, "--rules", "none", "--jobs", options.jobs)[0]]
    print(f"{len(speedups)} kernels against themselves: {min(speedups):.3f} to {max(speedups):.3f}", flush=True)

    for task, candidate in options.full_size:
        group = [(task.read_text(), f"{candidate.read_text()}\n# sample {number}\n") for number in range(16)]
        print(f"{task.name} in a group of 16: {16 * 3600 / judge(group)[1][-1]:.0f} verdicts a GPU-hour", flush=True)


if __name__ == "__main__":
    main()
