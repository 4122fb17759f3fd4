"""One build with `--size large` and two precisions."""

import json
import math

import pyarrow.parquet
import pytest
import torch

SOURCE = """import torch
from torch import nn


class Mixer(nn.Module):
    def __init__(self, dim, hidden_dim):
        super().__init__()
        self.up, self.down = nn.Linear(dim, hidden_dim), nn.Linear(hidden_dim, dim)

    def forward(self, x):
        return x + self.down(torch.erf(self.up(x)))


class Ripple(nn.Module):
    def forward(self, x):
        return x.sin()


if __name__ == "__main__":
    Mixer(dim=1280, hidden_dim=3456)(torch.randn(1, 257, 1280))
"""
ONLY_FP32 = """import torch


class Strict(torch.nn.Module):
    def forward(self, x):
        if x.dtype != torch.float32:
            raise TypeError("it takes only float32")
        return x.cos()
"""


@pytest.fixture(scope="module")
def run(kettlecorn, tmp_path_factory):
    source, folder = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("run")
    (source / "models.py").write_text(SOURCE)
    # A worker has too little memory for Ripple's input and output.
    flags = ["--size", "large", "--precision", "bf16, fp32", "--device", "cpu", "--memory", 1, "--keep-benchmarks"]
    done = kettlecorn("build", source, "--run-dir", folder, *flags)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(scope="module")
def rows(run):
    found = pyarrow.parquet.read_table(run / "datasets/dataset.parquet").to_pylist()
    return {(row["entry_point"], row["precision"]): row for row in found}


def globals_of(row):
    names = {"__name__": "task"}
    exec(row["python_code"], names)
    return names


def test_a_class_has_a_pure_pair_for_each_precision_with_one_id(rows):
    assert sorted(rows) == [(name, precision) for name in ("Mixer", "Ripple") for precision in ("bf16", "fp32")]
    assert all(row["pure"] and row["dynamic"] and not row["backward"] for row in rows.values())
    assert rows["Mixer", "bf16"]["id"] == rows["Mixer", "fp32"]["id"] != rows["Ripple", "fp32"]["id"]


def test_the_sources_own_sizes_are_taken(rows):
    task = globals_of(rows["Mixer", "fp32"])
    assert (task["dim"], task["hidden_dim"], task["seq_len"]) == (1280, 3456, 257)


def test_other_sizes_are_scaled_to_keep_a_gpu_busy(rows):
    with torch.device("meta"):
        (x,) = globals_of(rows["Ripple", "fp32"])["get_inputs"]()
    assert 2**28 <= x.nbytes <= 2**32


def test_a_task_has_three_workloads_with_a_batch_of_one_and_a_prime(rows):
    workloads = globals_of(rows["Mixer", "fp32"])["WORKLOADS"]
    assert len(workloads) == 3
    assert {"batch_size": 1} in workloads
    lengths = [workload["seq_len"] for workload in workloads if "seq_len" in workload]
    assert any(all(length % divisor for divisor in range(2, math.isqrt(length) + 1)) for length in lengths)


def test_the_summary_names_the_size_and_the_precisions(run):
    settings = json.loads((run / "summary.json").read_text())["settings"]
    assert (settings["size"], settings["precision"], settings["backward"]) == ("large", "fp32,bf16", False)


def test_a_tasks_pairs_are_exported_on_one_side_with_their_own_precisions(kettlecorn, run, tmp_path):
    sides = []
    for split in ("train", "eval"):
        file = tmp_path / f"{split}.jsonl"
        kettlecorn("export", run, "--format", "sft", "--split", split, "--eval-percent", 50, "-o", file)
        sides.append([json.loads(line) for line in file.read_text().splitlines()] if file.exists() else [])
    assert sum(map(len, sides)) == 4
    for records in sides:
        assert sum("bfloat16" in json.dumps(record["messages"][0]) for record in records) * 2 == len(records)


def test_a_command_with_fewer_precisions_loses_no_kept_row(kettlecorn, run, tmp_path):
    (tmp_path / "empty.py").write_text("import torch\n\n\nclass Idle(torch.nn.Module): ...\n")
    before = (run / "datasets/dataset.parquet").read_bytes()
    done = kettlecorn("build", tmp_path, "--run-dir", run, "--device", "cpu")
    assert done.returncode == 2
    assert "would lose 2 rows" in done.stderr
    assert (run / "datasets/dataset.parquet").read_bytes() == before


def test_kept_tasks_follow_the_size_and_may_fail_in_a_new_precision(kettlecorn, tmp_path):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
    (tmp_path / "first/models.py").write_text(ONLY_FP32)
    (tmp_path / "second/empty.py").write_text("import torch\n\n\nclass Idle(torch.nn.Module): ...\n")
    flags = ["--run-dir", tmp_path / "run", "--device", "cpu", "--generator", "writer", "--keep-benchmarks"]
    assert kettlecorn("build", tmp_path / "first", "--size", "large", *flags).returncode == 0
    done = kettlecorn("build", tmp_path / "second", "--precision", "fp32,bf16", *flags)
    assert done.returncode == 0, done.stderr
    (row,) = pyarrow.parquet.read_table(tmp_path / "run/datasets/dataset.parquet").to_pylist()
    assert globals_of(row)["batch_size"] < 10


@pytest.mark.gpu
def test_the_rows_pass_an_audit_at_full_size(kettlecorn, run):
    done = kettlecorn("audit", run / "datasets/dataset.parquet", "--device", "cuda", "--rules", "strict", "--json")
    verdicts = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(verdict["status"], verdict["shrunk"]) for verdict in verdicts] == [("correct", False)] * 4
    assert min(verdict["timing"]["reference_ms"] for verdict in verdicts) >= 0.1
