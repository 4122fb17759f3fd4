"""The worker that runs a saved call of a candidate under Nsight Compute. Both are inside its sandbox."""

import csv
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import kettlecorn
from kettlecorn.worker.calls import worker_call

_LOG = Path("ncu.csv")
_CALL = Path("call.pt")

_process: subprocess.Popen[str]


@dataclass
class ProfiledLaunch:
    name: str
    metrics: dict[str, float]


@dataclass
class Profiled:
    launches: list[ProfiledLaunch]
    error: str


def read_log(text: str, metrics: list[str]) -> Profiled:
    """Its messages start with `==`. The rest is a table, whose second row has the units."""
    lines = text.splitlines()
    if error := next((line for line in lines if line.startswith("==ERROR==")), ""):
        return Profiled([], error.removeprefix("==ERROR==").strip())
    rows = list(csv.DictReader(line for line in lines if line.startswith('"')))[1:]
    launches = [
        ProfiledLaunch(row["Kernel Name"], {name: float(row[name].replace(",", "")) for name in metrics})
        for row in rows
    ]
    return Profiled(launches, "" if launches else "it saw no kernel")


@worker_call
def start(kernels: list[str], metrics: list[str], most_launches: int) -> None:
    """Returns once Python has started, which needs no GPU. `kernels` are mangled names."""
    global _process
    options = {
        "--metrics": ",".join(metrics),
        "--kernel-name-base": "mangled",
        "--kernel-name": f"regex:^({'|'.join(map(re.escape, kernels))})$",
        "--print-kernel-base": "function",
        "--launch-count": str(most_launches),
        "--profile-from-start": "off",
        "--clock-control": "none",  # or it would change the GPU's clocks for every other job
        "--page": "raw",
        "--print-units": "base",
        "--log-file": str(_LOG),
    }
    flags = [word for option in options.items() for word in option]
    _process = subprocess.Popen(
        ["ncu", "--csv", *flags, sys.executable, "-m", "kettlecorn.worker.judge.replay", _CALL],
        env={**os.environ, "PYTHONPATH": os.pathsep.join([str(Path(kettlecorn.__file__).parents[1]), *sys.path])},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        errors="replace",
    )
    next(iter(_process.stdout or ()), None)


@worker_call
def run(metrics: list[str], descriptors: list[int]) -> Profiled:
    with open(descriptors[0], "rb") as saved, _CALL.open("wb") as copy:
        saved.seek(0)
        shutil.copyfileobj(saved, copy)
    printed = _process.communicate("\n")[1]
    profiled = read_log(_LOG.read_text(errors="replace") if _LOG.exists() else "", metrics)
    if profiled.error:
        profiled.error += " " + printed.strip().rpartition("\n")[2]
    return profiled
