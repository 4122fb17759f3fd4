import json
import re
from collections import defaultdict

from kettlecorn.worker.preloading import installed_package

MODELS = """import torch
from torch import nn


class Gate(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.linear = nn.Linear(dim, dim)

    def forward(self, x):
        return x * self.linear(x).sigmoid()


class Scaled(nn.Module):
    def forward(self, x):
        return x.softmax(-1) * 3
"""
INPUTS = "\ndef get_inputs():\n    return [torch.randn(4, 9)]\ndef get_init_inputs():\n    return []\n"


def test_a_class_has_one_worker_for_each_role_and_shares_none(kettlecorn, tmp_path):
    (tmp_path / "models.py").write_text(MODELS)
    arguments = [tmp_path / "models.py", "--run-dir", tmp_path / "run", "--device", "cpu", "--jobs", 1]
    result = kettlecorn("build", *arguments, env={"KETTLECORN_LOG_CALLS": "1"})
    assert json.loads((tmp_path / "run/summary.json").read_text())["dynamic"] == 2, result.stdout
    roles = defaultdict(set)
    for worker, role in re.findall(r"worker (\d+)  (graph|writer|judge\.reference|judge\.candidate)\.", result.stderr):
        roles[worker].add(role)
    assert list(roles.values()) == [{"graph", "writer"}, {"judge.reference"}, {"judge.candidate"}] * 2


def test_only_a_public_installed_package_is_imported_for_tasks():
    assert installed_package("torch.nn.functional.relu") == "torch.nn"
    assert installed_package("torch._dynamo") == "torch"
    assert [installed_package(name) for name in ("antigravity", "typing_extensions", "absent.part", ".near")] == [
        ""
    ] * 4


def test_a_large_package_that_tasks_name_is_imported_once(kettlecorn, tmp_path):
    head = "import sys\nassert 'networkx' in sys.modules\nimport networkx\n"
    (tmp_path / "tasks").mkdir()
    (tmp_path / "tasks/Scaled.py").write_text(head + MODELS + INPUTS)
    result = kettlecorn(
        "build", "--synthetic-data-dir", tmp_path / "tasks", "--run-dir", tmp_path / "run", "--device", "cpu"
    )
    assert json.loads((tmp_path / "run/summary.json").read_text())["verified"] == 1, result.stdout
