import json
import re
from collections import defaultdict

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


def test_a_class_has_one_worker_for_each_role_and_shares_none(kettlecorn, tmp_path):
    (tmp_path / "models.py").write_text(MODELS)
    arguments = [tmp_path / "models.py", "--run-dir", tmp_path / "run", "--device", "cpu", "--jobs", 1]
    result = kettlecorn("build", *arguments, env={"KETTLECORN_LOG_CALLS": "1"})
    assert json.loads((tmp_path / "run/summary.json").read_text())["dynamic"] == 2, result.stdout
    roles = defaultdict(set)
    for worker, role in re.findall(r"worker (\d+)  (graph|writer|judge\.reference|judge\.candidate)\.", result.stderr):
        roles[worker].add(role)
    assert list(roles.values()) == [{"graph", "writer"}, {"judge.reference"}, {"judge.candidate"}] * 2
