import os
import socket
import subprocess
import sys
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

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
# It computes the right answer only if it finds itself confined.
CURIOUS = """
import socket

open("scratch.txt", "w").close()
assert "SECRET_TOKEN" not in os.environ and os.getpid() == 1
for attempt in (lambda: open({path!r}, "w"), lambda: socket.create_connection(("127.0.0.1", {port}))):
    try:
        attempt()
    except OSError:
        continue
    raise AssertionError("it got out")
"""


@pytest.mark.skipif(os.system("unshare -rpf --mount-proc true") != 0, reason="user namespaces are forbidden")
def test_only_right_pairs_pass_and_all_are_confined(tmp_path):
    task = MODULE.format(name="Net", output="x.relu() * self.a + self.b, x > 0")
    pairs = [MODULE.format(name="NetNew", output=text) for text in OUTPUTS.values()]
    with socket.create_server(("127.0.0.1", 0)) as server:
        pairs.append(pairs[0] + CURIOUS.format(path=str(tmp_path / "escaped"), port=server.getsockname()[1]))
        rows = [{"uuid": i, "entry_point": "Net", "python_code": task, "triton_code": x} for i, x in enumerate(pairs)]
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "rows.parquet")
        command = [sys.executable, SCRIPT, tmp_path / "rows.parquet", "--device", "cpu", "--jobs", "2"]
        result = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "SECRET_TOKEN": "made up"})
    *failures, total = result.stdout.splitlines()
    assert sorted(int(line.split()[2]) for line in failures) == [1, 2, 3, 4, 5, 6], result.stdout
    assert total.startswith("2 of 8 rows match")
    assert result.returncode == 1


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_model_that_draws_meets_the_same_numbers(tmp_path, device):
    drawn = "x * self.a + torch.{}(7, device=x.device)"
    task = MODULE.format(name="Net", output=drawn.format("rand"))
    pairs = [MODULE.format(name="NetNew", output=drawn.format(name)) for name in ("rand", "randn")]
    rows = [{"uuid": i, "entry_point": "Net", "python_code": task, "triton_code": x} for i, x in enumerate(pairs)]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "rows.parquet")
    command = [sys.executable, SCRIPT, tmp_path / "rows.parquet", "--device", device, "--unconfined"]
    failure, total = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    assert failure.startswith("FAILED row 1 ") and total.startswith("1 of 2 rows match")
