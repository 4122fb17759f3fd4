import functools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kettlecorn as package


@functools.cache
def has_gpu():
    return (
        bool(shutil.which("nvidia-smi")) and subprocess.run(["nvidia-smi", "-L"], capture_output=True).returncode == 0
    )


def pytest_collection_modifyitems(items):
    """The folders with long files go first, so that no core waits for the last of them."""
    first = ["judge", "writer", "cluster", "trajectories", "inductor", "build", "serve"]
    root = Path(__file__).parent

    def place(item):
        folder = item.path.relative_to(root).parts[0]
        return first.index(folder) if folder in first else len(first)

    items.sort(key=place)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not has_gpu():
        pytest.skip("needs an NVIDIA GPU")


class Command:
    """Runs `kettlecorn` as a user would."""

    def __init__(self, cache):
        self.prefix = [sys.executable, "-m", "kettlecorn"]
        paths = [str(Path(package.__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
        self.environment = {**os.environ, "PYTHONPATH": ":".join(paths), "KETTLECORN_CACHE": str(cache)}

    def __call__(self, *arguments, env=None, timeout=900, **options):
        command = [*self.prefix, *map(str, arguments)]
        environment = {**self.environment, **(env or {})}
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=timeout, **options)


@pytest.fixture(scope="session")
def kettlecorn(tmp_path_factory):
    return Command(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def judge_batch(kettlecorn, tmp_path_factory):
    """Judges {name: (task, candidate)} in one run, and returns {name: verdict}."""

    def run(pairs, *flags):
        batch = tmp_path_factory.mktemp("batch") / "batch.jsonl"
        records = [{"id": name, "task": task, "reply": reply} for name, (task, reply) in pairs.items()]
        batch.write_text("".join(json.dumps(record) + "\n" for record in records))
        result = kettlecorn("judge", "--batch", batch, "--json", *flags)
        verdicts = [json.loads(line) for line in result.stdout.splitlines()]
        assert [verdict["candidate"] for verdict in verdicts] == list(pairs), result.stderr
        return dict(zip(pairs, verdicts, strict=True))

    return run


@pytest.fixture
def executor():
    """Triton on the CPU."""
    import torch

    from kettlecorn import cpu

    cpu.enable()
    with torch.no_grad():
        yield
    cpu.disable()
