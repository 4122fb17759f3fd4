"""A Parquet file in KernelBook's form, through the commands that take one. The rows are ours."""

import json
import shutil
from types import SimpleNamespace

import pyarrow
import pyarrow.parquet
import pytest
import torch

# With the list first, KernelBench's form of the arguments looks like KernelBook's `[args, kwargs]`.
SCALED = """from _paritybench_helpers import _mock_config, _mock_layer
import torch
import torch.nn as nn


class Scaled(nn.Module):

    def __init__(self, shifts, config):
        super().__init__()
        self.shift = sum(shifts)
        self.scale = config.scale * config['gain'] * getattr(config, 'absent', 1)
        self.act = _mock_layer()

    def forward(self, x):
        return self.act(x * self.scale - self.shift) * self.act.expansion


def get_inputs():
    return [torch.rand([4, 4, 4, 4])]


def get_init_inputs():
    return [[], {'shifts': [1, 2], 'config': _mock_config(scale=4, gain=
        2)}]
"""
ANSWER = """from _paritybench_helpers import _mock_config
import torch
import triton
import triton.language as tl


@triton.jit
def kernel(source, target):
    at = tl.arange(0, 256)
    tl.store(target + at, tl.maximum(tl.load(source + at) * 8 - 3, 0.0))


class ScaledNew(torch.nn.Module):

    def __init__(self, shifts, config=_mock_config()):
        super().__init__()

    def forward(self, x):
        out = torch.empty_like(x)
        kernel[(1,)](x, out)
        return out
"""
STARRED = {"repo_name": "ann/nets", "sha": "a" * 40, "repo_link": "https://example.org/ann/nets", "stars": 7}
OTHER = {"repo_name": "bo/layers", "sha": "b" * 40, "repo_link": "https://example.org/bo/layers", "stars": None}
ROW = {"entry_point": "Scaled", "module_name": "Scaled", "python_code": SCALED, "triton_code": ANSWER}
ROWS = [
    ROW | OTHER | {"uuid": 5, "licenses": ["GPL-3.0"], "synthetic": False},
    ROW | STARRED | {"uuid": 6, "licenses": ["MIT", "BSD-2-Clause-FreeBSD"], "synthetic": False},
    ROW | OTHER | {"uuid": 7, "python_code": None},
]
SPLIT_ID = "7bf76f824215982c13c833bb144cb7bc"  # of SCALED as it stands in the table
FLAGS = ["--device", "cpu", "--jobs", 1, "--keep-benchmarks"]


def write_table(path, rows):
    path.parent.mkdir(exist_ok=True)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)


def rows_of(run):
    return pyarrow.parquet.read_table(run / "datasets/dataset.parquet").to_pylist()


@pytest.fixture(scope="module")
def book(kettlecorn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("book")
    write_table(folder / "book/part-0.parquet", ROWS[:2])
    write_table(folder / "book/part-1.parquet", ROWS[2:])

    def run(*arguments):
        result = kettlecorn(*arguments, cwd=folder)
        assert result.returncode == 0, result.stderr
        return result.stdout

    summary = json.loads(run("build", "book", "--run-dir", "run", "--json", *FLAGS))
    return SimpleNamespace(folder=folder, run=run, summary=summary)


def test_a_row_gets_our_answer_and_keeps_its_origin(book):
    [row] = rows_of(book.folder / "run")
    kept = STARRED | {"licenses": ROWS[1]["licenses"], "module_name": "Scaled", "synthetic": False}
    assert {column: row[column] for column in kept} == kept
    assert (row["source_path"], row["generator"], row["pure"]) == ("row 6", "writer", True)
    assert "_paritybench_helpers" not in row["python_code"] + row["triton_code"]
    assert [(source["repo_name"], source["dropped"]) for source in book.summary["sources"]] == [
        ("bo/layers", {"bad_task": 1, "duplicate": 1}),
        ("ann/nets", {}),
    ]


def test_a_smaller_limit_loses_no_row_and_shards_give_the_same(book):
    for name in ("limited", "job/0", "job/1"):
        shutil.copytree(book.folder / "run", book.folder / name)
    book.run("build", "book", "--run-dir", "limited", "--limit", 1, *FLAGS)
    counts = []
    for shard in (0, 1):
        flags = ["--run-dir", f"job/{shard}", "--num-shards", 2, "--shard-id", shard, "--prune", "--json", *FLAGS]
        counts.append(json.loads(book.run("build", "book", *flags))["classes"])
    book.run("merge", "job")
    assert sorted(counts) == [1, 2]
    assert rows_of(book.folder / "limited") == rows_of(book.folder / "job") == rows_of(book.folder / "run")


def test_a_row_runs_as_it_is_and_is_exported_without_the_import(book):
    export = ["export", "book/part-0.parquet", "--keep-benchmarks", "--no-judge"]
    book.run(*export, "--bare", "-o", "sft.jsonl")
    prompt, answer = json.loads((book.folder / "sft.jsonl").read_text().splitlines()[0])["messages"]
    book.run(*export, "--format", "tasks", "-o", "tasks")
    task = (book.folder / "tasks/5_Scaled.py").read_text()
    assert "_paritybench_helpers" not in prompt["content"] + answer["content"] + task
    exec(task, names := {})
    assert names["Model"](*names["get_init_inputs"]())(torch.tensor([0.25, 1.0])).tolist() == [0, 5]
    split = f"# Kettlecorn splits this task as {SPLIT_ID}\n"
    assert task.endswith(split) and rows_of(book.folder / "run")[0]["python_code"].endswith(split)

    exported = {"uuid": 6, "entry_point": "Model", "python_code": task, "triton_code": answer["content"]}
    write_table(book.folder / "both.parquet", [ROWS[0], exported])
    assert book.run("audit", "both.parquet", "--device", "cpu", "--jobs", 1).endswith("2 rows, 2 correct\n")


def test_a_table_that_cannot_be_a_source_is_named(kettlecorn, tmp_path):
    write_table(tmp_path / "other.parquet", [{"code": ""}])
    write_table(tmp_path / "typed.parquet", [ROW | {"uuid": 1, "licenses": 3}])
    result = kettlecorn("build", "other.parquet", "typed.parquet", "--run-dir", "run", *FLAGS, cwd=tmp_path)
    assert result.returncode == 2 and not (tmp_path / "run").exists()
    assert "other.parquet: it has no column python_code" in result.stderr
    assert "typed.parquet: row 0 has a value of the wrong type" in result.stderr
