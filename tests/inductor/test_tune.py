import ast
import json
import shutil
from pathlib import Path

import pyarrow.parquet
import pytest

TASKS = Path(__file__).parent / "tasks"
# Its product is so small that the usual tiles leave most of a GPU idle.
NARROW = """import torch


class Model(torch.nn.Module):
    def forward(self, x, y):
        return (x @ y).softmax(1)


def get_inputs():
    return [torch.randn(100, 2000), torch.randn(2000, 70) / 50]


def get_init_inputs():
    return []
"""


@pytest.mark.parametrize(("flags", "cause"), [(["--device", "cpu"], "--device cpu"), ([], "no NVIDIA GPU was found")])
def test_tuning_needs_a_gpu(kettlecorn, tmp_path, flags, cause):
    arguments = ["build", "--synthetic-data-dir", TASKS, "--run-dir", tmp_path, "--tune", *flags]
    done = kettlecorn(*arguments, env={"CUDA_VISIBLE_DEVICES": ""})
    assert done.returncode == 2
    assert "--tune measures on a GPU" in done.stderr and cause in done.stderr
    assert not (tmp_path / "datasets/dataset.parquet").exists()


def is_kernel(node):
    return isinstance(node, ast.FunctionDef) and "triton.jit" in map(ast.unparse, node.decorator_list)


def without_launches(code):
    """The kernels and the classes."""
    return [ast.dump(node) for node in ast.parse(code).body if isinstance(node, ast.ClassDef) or is_kernel(node)]


@pytest.mark.gpu
@pytest.mark.parametrize("generator", ["auto", "inductor"])
def test_tuning_changes_only_launches_and_times_every_pair(kettlecorn, tmp_path, generator):
    (tasks := tmp_path / "tasks").mkdir()
    (tasks / "narrow.py").write_text(NARROW)
    for name in ("affine", "in_place", "library"):
        shutil.copy(TASKS / f"{name}.py", tasks)

    def build(*flags):
        arguments = ["build", "--synthetic-data-dir", tasks, "--run-dir", tmp_path / "run", "--device", "cuda", *flags]
        done = kettlecorn(*arguments, "--generator", generator, env={"KETTLECORN_LOG_CALLS": "1"})
        assert done.returncode == 0, done.stderr
        assert json.loads((tmp_path / "run/summary.json").read_text())["rows"] == 4, done.stdout + done.stderr[-3000:]
        rows = pyarrow.parquet.read_table(tmp_path / "run/datasets/dataset.parquet").to_pylist()
        return {row["entry_point"]: row for row in rows}, done.stderr

    (plain, _), (tuned, log), (again, second_log) = build(), build("--tune"), build("--tune")
    assert "judge.candidate.time_variant" in log and "judge.candidate" not in second_log
    assert again == tuned
    assert tuned["Model"]["triton_code"] != plain["Model"]["triton_code"]
    for name, row in tuned.items():
        assert plain[name]["speedup"] is None and row["speedup"] > 0
        assert without_launches(row["triton_code"]) == without_launches(plain[name]["triton_code"])
        same = ("pure", "dynamic", "verified_on", "python_code")
        assert [row[key] for key in same] == [plain[name][key] for key in same]
