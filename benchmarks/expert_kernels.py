"""Whether the judge passes experts' kernels, and refuses damaged copies of them.

    pip install --no-deps liger-kernel==0.8.7 fla-core==0.6.2 flag-gems==5.0.2
    pip install einops packaging pyyaml sqlalchemy
    python benchmarks/expert_kernels.py [--filter REGEX] [--jobs N] [--device cpu|cuda] [--backward]

Each kernel is judged as it is installed, and with each damage: its result scaled by 1.03, one load's mask dropped, and
the last block of its grid skipped. Flags that are not listed here go to `kettlecorn judge`. The exit status is 1 if a
kernel is refused or a damaged copy is not.

With `--backward`, Liger's norms, SwiGLU and cross entropy are judged with their gradients, and each damaged copy has
one gradient scaled by 1.03.
"""

import argparse
import collections
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from experts import fla_cases, flag_gems_cases, liger_cases
from experts.case import Case

PACKAGES = {"liger": liger_cases, "fla": fla_cases, "flag_gems": flag_gems_cases}
CASES = {f"{package}/{case.name}": case for package, module in PACKAGES.items() for case in module.CASES}
PRECISIONS = ["fp32", "bf16", "fp16"]
WITH_BACKWARD = [
    f"liger/{name}" for name in ("rms_norm", "add_rms_norm", "layer_norm", "group_norm", "swiglu", "cross_entropy")
]
COPIES = ["intact", "scale", "mask", "block"]

Verdict = dict[str, Any]


def judge(cases: dict[str, Case], copies: list[str], configurations: int | None, flags: list[str]) -> Iterator[Verdict]:
    records = [
        {"id": f"{name} {copy}", "task": case.task(), "reply": case.candidate(copy, configurations)}
        for name, case in cases.items()
        for copy in (["intact", *case.gradients()] if "--backward" in flags else copies)
    ]
    # A worker may read what is on PYTHONPATH, and the candidates import `experts`.
    path = os.pathsep.join(filter(None, [str(Path(__file__).resolve().parent), os.environ.get("PYTHONPATH")]))
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as batch:
        batch.writelines(json.dumps(record) + "\n" for record in records)
        batch.flush()
        command = [sys.executable, "-m", "kettlecorn", "judge", "--batch", batch.name, "--json", *flags]
        with subprocess.Popen(command, stdout=subprocess.PIPE, env={**os.environ, "PYTHONPATH": path}) as process:
            yield from map(json.loads, process.stdout or ())
    if process.returncode not in (0, 1):
        sys.exit(f"`kettlecorn judge` ended with status {process.returncode}")


def is_right(verdict: Verdict, intact: bool) -> bool:
    """A damaged copy must be refused for its damage, and not because it fails to compile or breaks a rule."""
    if intact:
        return bool(verdict["status"] == "correct")
    if verdict["candidate"].endswith(".grad"):
        return bool(verdict["reason"] == "gradient")
    return verdict["status"] == "wrong" or verdict["reason"] in ("out_of_bounds", "race")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--filter", default="", help="only the kernels whose package/name this matches")
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS)
    parser.add_argument("--copies", nargs="+", choices=COPIES, default=COPIES)
    parser.add_argument("--configurations", type=int, help="how many each autotuner keeps: a GPU compiles them all")
    parser.add_argument("--save", type=Path, default=os.devnull, help="a file for every verdict, as lines of JSON")
    options, flags = parser.parse_known_args()
    cases = {name: case for name, case in CASES.items() if re.search(options.filter, name)}
    if "--backward" in flags:
        cases = {name: case for name, case in cases.items() if name in WITH_BACKWARD}
    if not cases:
        parser.error(f"no kernel matches {options.filter!r}")

    right: collections.Counter[bool] = collections.Counter()
    total: collections.Counter[bool] = collections.Counter()
    with options.save.open("w", buffering=1) as saved:
        for precision in options.precisions:
            for verdict in judge(cases, options.copies, options.configurations, ["--precision", precision, *flags]):
                saved.write(json.dumps({"precision": precision, **verdict}) + "\n")
                intact = verdict["candidate"].endswith(" intact")
                total[intact] += 1
                right[intact] += is_right(verdict, intact)
                if not is_right(verdict, intact):
                    message = " ".join(verdict["message"].split())[:300]
                    print(f"miss: {verdict['candidate']} {precision}: {verdict['reason']} {message}", flush=True)
    print(f"{len(cases)} kernels in {', '.join(options.precisions)}")
    print(f"{right[True]} of {total[True]} intact copies passed")
    print(f"{right[False]} of {total[False]} damaged copies were refused")
    sys.exit(right != total)


if __name__ == "__main__":
    main()
