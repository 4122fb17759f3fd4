"""Builds pairs, and loads them as a program that knows nothing of the judge would."""

import importlib.util
import json
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet
import torch


@dataclass
class Pair:
    row: dict
    folder: Path

    def load(self, name, source):
        path = self.folder / f"{name}.py"
        path.write_text(source)
        spec = importlib.util.spec_from_file_location(name, path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    def __post_init__(self):
        self.task = self.load("task", self.row["python_code"])
        self.original = getattr(self.task, self.row["entry_point"])
        self.new = getattr(self.load("candidate", self.row["triton_code"]), self.row["entry_point"] + "New")

    def build(self, cls):
        torch.manual_seed(1)
        args, kwargs = self.task.get_init_inputs() or ([], {})
        return cls(*args, **kwargs).eval()


def build_pairs(kettlecorn, tmp_path_factory, tasks, *flags, generator="inductor", device="cpu"):
    """By their classes' names. Every task must give one."""
    run = tmp_path_factory.mktemp("run")
    flags = ("--generator", generator, "--seed", 1, *flags)
    done = kettlecorn(
        "build", "--synthetic-data-dir", tasks, "--run-dir", run, "--device", device, "--keep-benchmarks", *flags
    )
    assert done.returncode == 0, done.stderr
    assert not any(json.loads((run / "summary.json").read_text())["dropped"].values()), done.stdout
    rows = pyarrow.parquet.read_table(run / "datasets/dataset.parquet").to_pylist()
    return {row["entry_point"]: Pair(row, tmp_path_factory.mktemp("pair")) for row in rows}
