"""Installs Kettlecorn in the ways that a user would, and with each builds a dataset outside the checkout.

It takes the wheel of `make wheel`. The git URL gives the last commit, not the working tree. torch is downloaded once,
into uv's cache, and every environment links to it there.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
UV = [sys.executable, "-m", "uv", "--quiet"]
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "KETTLECORN"))}
# As in `make wheel`, so that ccache sees the commands that it knows.
ENVIRONMENT.setdefault("CXX", "c++")
BUILD_SETTINGS = ["--config-settings", "build-dir=build-wheel"]
MODELS = """from torch import nn


class Block(nn.Module):
    def __init__(self, dim, hidden):
        super().__init__()
        self.layers = nn.Sequential(nn.LayerNorm(dim), nn.Linear(dim, hidden), nn.GELU(), nn.Linear(hidden, dim))

    def forward(self, x):
        return x + self.layers(x)
"""


def run(folder: Path, *command: object, **variables: str) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=folder, env=ENVIRONMENT | variables, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        sys.exit(f"{done.stdout}exit status {done.returncode}: {' '.join(words)}")
    return done.stdout


def the_wheel() -> Path:
    wheels = list(ROOT.glob("dist/kettlecorn-*-manylinux_*.whl"))
    if len(wheels) != 1:
        sys.exit("run `make wheel` first")
    return wheels[0]


def pip_install(folder: Path, torch: str, *arguments: object) -> Path:
    """Into an environment that has only torch and what torch needs, which the two uses of pip share."""
    programs = folder / "environment/bin"
    if not programs.exists():
        run(folder, sys.executable, "-m", "venv", programs.parent)
        run(folder, *UV, "pip", "install", "--python", programs.parent, torch)
    else:
        run(folder, programs / "pip", "uninstall", "--quiet", "--yes", "kettlecorn")
    run(folder, programs / "pip", "install", "--quiet", *arguments)
    return programs / "kettlecorn"


def with_pip(folder: Path, torch: str) -> Path:
    return pip_install(folder, torch, the_wheel())


def with_uv(folder: Path, torch: str) -> Path:
    places = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder / "bin")}
    run(folder, *UV, "tool", "install", "--python", sys.executable, "--with", torch, the_wheel(), **places)
    return folder / "bin/kettlecorn"


def from_git(folder: Path, torch: str) -> Path:
    return pip_install(folder, torch, *BUILD_SETTINGS, f"git+{ROOT.as_uri()}")


WAYS = {"pip": with_pip, "uv": with_uv, "git": from_git}


def check(kettlecorn: Path, folder: Path) -> None:
    (folder / "repository").mkdir(parents=True)
    (folder / "repository/models.py").write_text(MODELS)
    run(folder, kettlecorn, "doctor")
    build = ["build", "repository", "--run-dir", "run", "--json"]
    summary = json.loads(run(folder, kettlecorn, *build, KETTLECORN_CACHE=str(folder / "cache")))
    if (summary["rows"], summary["pure"], summary["dynamic"]) != (1, 1, 1):
        sys.exit(f"{folder.name}: the build did not give one pure, dynamic row: {summary}")
    run(folder, kettlecorn, "export", "run/datasets/dataset.parquet", "--format", "sft", "-o", "train.jsonl")
    if "@triton.jit" not in (folder / "train.jsonl").read_text():
        sys.exit(f"{folder.name}: the exported pair has no kernel")
    run(folder, kettlecorn, "report", "run")
    versions = "torch {torch_version} and triton {triton_version}".format_map(summary["settings"])
    print(f"{folder.name}: one verified pair, with {versions}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=WAYS, default=list(WAYS), help="by default, all")
    parser.add_argument("--torch", metavar="VERSION", help="by default the newest, as a new user gets")
    arguments = parser.parse_args()
    torch = f"torch=={arguments.torch}" if arguments.torch else "torch"
    with tempfile.TemporaryDirectory() as name:
        for way in arguments.only:
            check(WAYS[way](Path(name), torch), Path(name, way))


if __name__ == "__main__":
    main()
