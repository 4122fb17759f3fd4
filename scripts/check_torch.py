"""Runs a broad choice of the tests under other versions of torch, each with the triton that it asks for.

A version is a number, or the name of a package, for the one that its newest release pins. Each gets an environment in
~/.cache/kettlecorn-dev, which is kept. Run `make` first.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kettlecorn-dev"
PYTEST_FLAGS = ["-m", "not gpu", "-W", "error::pytest.PytestUnraisableExceptionWarning"]
JUDGE_CASES = [
    "backward/refuse_backward_in_torch",
    "false_hint/refuse_multiple_of",
    "matmul/refuse_fallback",
    "matmul/refuse_half_precision",
    "missing_barrier/refuse_reads_other_warps",
    "relu/accept_plain",
    "relu/refuse_dispatch_disabled",
    "relu/refuse_does_not_compile",
    "relu/refuse_patches_compare",
    "shared_memory/refuse_huge_tiles",
    "wrapped_launch/refuse_no_mask",
]
TESTS = [
    "tests/private_torch",
    "tests/private_triton",
    *(f"tests/executor/test_{name}.py" for name in ("assembly", "cpu", "faults", "hints", "language", "resources")),
    "tests/judge/test_private_names.py",
    "tests/judge/test_languages.py",
    *(f"tests/judge/test_cases.py::test_case[cpu-{name}]" for name in JUDGE_CASES),
    "tests/writer/test_random_graphs.py",
    "tests/inductor/test_modes.py",
]


def pinned_torch(package: str) -> str:
    """From the wheel's metadata: nothing of the package is installed or run."""
    flags = ["--quiet", "--dry-run", "--no-deps", "--ignore-installed", "--only-binary", ":all:", "--report", "-"]
    report = subprocess.check_output([sys.executable, "-m", "pip", "install", *flags, package])
    metadata = json.loads(report)["install"][0]["metadata"]
    requirements = map(Requirement, metadata["requires_dist"])
    (torch,) = (one for one in requirements if one.name == "torch" and (not one.marker or one.marker.evaluate()))
    print(f"{package} {metadata['version']} needs {torch}", flush=True)
    return str(torch.specifier).removeprefix("==")


def passes(version: str, tests: list[str]) -> bool:
    environment = CACHE / f"torch-{version}"
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, environment], check=True)
    packages = [f"torch=={version}", "pytest", "-r", ROOT / "pyproject.toml", "--extra", "helion"]
    subprocess.run([*uv, "pip", "install", "--python", environment, *packages], check=True)
    python = environment / "bin/python"
    variables = {**os.environ, "PYTHONPATH": str(ROOT / "python")}
    doctor = subprocess.run([python, "-m", "kettlecorn", "doctor"], env=variables)
    pytest = subprocess.run([python, "-m", "pytest", "-q", *PYTEST_FLAGS, *tests], cwd=ROOT, env=variables)
    return doctor.returncode == pytest.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("versions", nargs="*", default=["vllm", "sglang"], help="by default, vllm and sglang")
    parser.add_argument("--tests", nargs=argparse.REMAINDER, default=TESTS, help="pytest's arguments instead")
    arguments = parser.parse_args()
    versions = {word if word[0].isdigit() else pinned_torch(word) for word in arguments.versions}
    if failed := [version for version in sorted(versions) if not passes(version, arguments.tests)]:
        sys.exit(f"tests failed under torch {', '.join(failed)}")


if __name__ == "__main__":
    main()
