"""One real build, eval and audit on one machine, for shards to be compared with."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pyarrow.parquet
import pytest

MODULE = """import torch
from torch import nn


class {}(nn.Module):
    def forward(self, x):
        return {}
"""
TASK = MODULE + "\n\ndef get_inputs():\n    return [torch.rand(5, 7)]\n\n\ndef get_init_inputs():\n    return []\n"
# With two shards, `Copy` and `Original` are in different ones, so only a merge can find the duplicate.
FILES = {
    "plain/a.py": MODULE.format("Copy", "x.tanh() * x"),
    "plain/b.py": MODULE.format("Needy", "not_installed.f(x)").replace("import torch", "import not_installed"),
    "plain/broken.py": "def (",
    "starred/a.py": MODULE.format("Original", "x.tanh() * x"),
    "tasks/rectify.py": TASK.format("Model", "x.relu()"),
    "list.json": json.dumps(["plain", {"source": "starred", "stars": 9}, "missing"]),
}


class Whole:
    def __init__(self, kettlecorn, folder):
        self.kettlecorn, self.folder = kettlecorn, folder
        self.build = ["build", "list.json", "--synthetic-data-dir", "tasks", "--device", "cpu", "--jobs", "1"]
        self.build.append("--keep-benchmarks")
        # With these flags the build's verdicts serve.
        judging = ["--no-shrink", "--device", "cpu", "--jobs", "1"]
        self.audit = ["audit", "whole/datasets/dataset.parquet", *judging]
        self.trajectories = ["trajectories", "whole", "--kind", "repair", *judging]
        self.eval = [
            "eval",
            "--tasks",
            "whole/datasets/dataset.parquet",
            "--answers=answers.jsonl",
            "--field=completion",
            *judging,
        ]

    def run(self, *arguments, status=0):
        result = self.kettlecorn(*arguments, cwd=self.folder)
        assert result.returncode == status, result.stderr
        return result

    def seed(self, name, source="whole"):
        """Gives a run folder the results of another's jobs, which saves the test their time."""
        (self.folder / name).mkdir(parents=True)
        shutil.copy(self.folder / source / "kettlecorn.sqlite", self.folder / name)
        return name

    def query(self, name, sql):
        with closing(sqlite3.connect(self.folder / name / "kettlecorn.sqlite", isolation_level=None)) as store:
            return store.execute(sql).fetchall()

    def rows(self, name):
        return pyarrow.parquet.read_table(self.folder / name / "datasets/dataset.parquet").to_pylist()

    def files(self, name, pattern):
        root = self.folder / name
        return {path.relative_to(root): path.read_bytes() for path in root.glob(pattern)}

    def assert_same_build(self, name):
        assert self.rows(name) == self.rows("whole")
        for pattern in ("datasets/*", "summary.json"):
            assert self.files(name, pattern) == self.files("whole", pattern)
        for table in ("sources", "classes", "skipped_files", "listings"):
            assert self.query(name, f"SELECT * FROM {table}") == self.query("whole", f"SELECT * FROM {table}")

    def assert_same_verdicts(self, kind, name):
        assert self.files(name, f"{kind}*.json*") == self.files(f"whole_{kind}", f"{kind}*.json*") != {}
        for sql in (f"SELECT * FROM {kind}_tasks", f"SELECT * FROM {kind}_answers", "SELECT * FROM judged_runs"):
            assert self.query(name, sql) == self.query(f"whole_{kind}", sql)


@pytest.fixture(scope="session")
def whole(kettlecorn, tmp_path_factory):
    folder: Path = tmp_path_factory.mktemp("cluster")
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    whole = Whole(kettlecorn, folder)
    whole.run(*whole.build, "--run-dir", "whole")
    first = whole.rows("whole")[0]
    replies = [first["triton_code"], "def broken(:", first["triton_code"]]
    (folder / "answers.jsonl").write_text(json.dumps({"task_id": first["id"], "completion": replies}))
    whole.audited = whole.run(*whole.audit, "--run-dir", whole.seed("whole_audit"))
    whole.evaluated = whole.run(*whole.eval, "--run-dir", whole.seed("whole_eval"))
    return whole
