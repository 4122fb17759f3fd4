import subprocess
import sys
from pathlib import Path

import pyarrow
import pyarrow.parquet

SCRIPT = Path(__file__).parents[2] / "scripts/check_dataset.py"
MODULE = """import os
import torch


class {name}(torch.nn.Module):
    def __init__(self, size):
        super().__init__()
        self.a = torch.nn.Parameter(torch.ones(size))
        self.b = torch.nn.Parameter(torch.ones(size))

    def forward(self, x):
        return {output}


def get_inputs():
    return [torch.rand(5, 7)]


def get_init_inputs():
    return [[], {{"size": 7}}]
"""
OUTPUTS = {
    "right": "self.b + self.a * x.relu(), x > 0",
    "swapped": "x.relu() * self.b + self.a, x > 0",
    "only for positives": "x * self.a + self.b, x > 0",
    "one output": "x.relu() * self.a + self.b",
    "other mask": "x.relu() * self.a + self.b, x < 0",
    "not a number": "x * torch.nan, x > 0",
    "dies": "os._exit(0)",
}


def test_only_the_right_pair_passes(tmp_path):
    task = MODULE.format(name="Net", output="x.relu() * self.a + self.b, x > 0")
    rows = [
        {"uuid": i, "entry_point": "Net", "python_code": task, "triton_code": MODULE.format(name="NetNew", output=text)}
        for i, text in enumerate(OUTPUTS.values())
    ]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "rows.parquet")
    command = [sys.executable, SCRIPT, tmp_path / "rows.parquet", "--device", "cpu", "--jobs", "2"]
    result = subprocess.run(command, capture_output=True, text=True)
    *failures, total = result.stdout.splitlines()
    assert sorted(int(line.split()[2]) for line in failures) == [1, 2, 3, 4, 5, 6]
    assert total.startswith("1 of 7 rows match")
    assert result.returncode == 1
