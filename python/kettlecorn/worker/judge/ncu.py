"""Runs a candidate under Nsight Compute. Both are children of its worker, and so inside the same sandbox."""

import csv
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import kettlecorn
from kettlecorn.worker.judge import replay

_LOG = Path("ncu.csv")
_CALL = Path("replay.pt")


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
    return Profiled(
        [
            ProfiledLaunch(row["Kernel Name"], {name: float(row[name].replace(",", "")) for name in metrics})
            for row in rows
        ],
        "" if rows else "it saw no kernel",
    )


class Profiler:
    def __init__(self, kernels: Iterable[str], metrics: list[str], most_launches: int) -> None:
        """Returns once Python has started, which needs no GPU. `kernels` are mangled names."""
        self._metrics = metrics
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
        environment = {
            **os.environ,
            "NV_COMPUTE_PROFILER_LOCAL_CONNECTION_OVERRIDE": "named-pipes",  # the sandbox allows no sockets
            "PYTHONPATH": os.pathsep.join([str(Path(kettlecorn.__file__).parents[1]), *sys.path]),
        }
        flags = [word for option in options.items() for word in option]
        command = ["ncu", "--csv", *flags, sys.executable, "-m", replay.__name__, str(_CALL)]
        self._process = subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        next((line for line in self._process.stdout or () if line.strip() == replay.READY.encode()), None)

    @staticmethod
    def is_installed() -> bool:
        return shutil.which("ncu") is not None

    def run(self, call: replay.Call) -> Profiled:
        call.save(_CALL)
        self._process.communicate(b"\n")
        _CALL.unlink()
        return read_log(_LOG.read_text(), self._metrics) if _LOG.exists() else Profiled([], "it did not start")
