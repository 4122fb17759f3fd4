"""`build --functions` and `build --fetch-packages`, the second against an index on loopback."""

import http.server
import json
import os
import threading
import zipfile

import pyarrow.parquet
import pytest

NETS = """
import torch
{imports}
class {name}(torch.nn.Module):
    def forward(self, x):
        return {result}
"""
WHEELS = {
    "soft_gate-1.0-py3-none-any.whl": {
        "soft_gate/__init__.py": "from .core import gate\n",
        "soft_gate/core.py": "from gains import GAIN\ndef gate(x):\n    return x * x.sigmoid() * GAIN\n",
        "soft_gate-1.0.dist-info/METADATA": "Name: soft-gate\nLicense: GPL-3.0-only\nRequires-Dist: gains\n",
    },
    "soft_gate-2.0-py3-none-any.whl": {"soft_gate/__init__.py": ""},
    "gains-1-py3-none-any.whl": {"gains.py": "GAIN = 3\n", "gains-1.dist-info/METADATA": "Name: gains\n"},
    "fast-1-cp311-cp311-linux_x86_64.whl": {"fast.py": "def act(x):\n    return -x\n"},
    "stranger-1-py3-none-any.whl": {"stranger.py": "def act(x):\n    return -x\n"},
}


@pytest.fixture
def index(tmp_path):
    """The settings that name it, and the paths that it was asked for."""
    for name, files in WHEELS.items():
        folder = tmp_path / "index" / name.partition("-")[0].replace("_", "-")
        folder.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(folder / name, "w") as wheel:
            for path, text in files.items():
                wheel.writestr(path, text)
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=tmp_path / "index")

        def log_message(self, *arguments):
            asked.append(self.path)

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    clean = {name: "" for name in os.environ if name.startswith("PIP_") or name.lower().endswith("_proxy")}
    yield clean | {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": f"http://127.0.0.1:{server.server_port}"}, asked
    server.shutdown()
    server.server_close()


@pytest.fixture
def build(kettlecorn, tmp_path):
    (tmp_path / "project").mkdir()

    def run(*flags, env=None):
        options = ["--run-dir", "run", "--json", "--device", "cpu", "--jobs", "1", "--keep-benchmarks"]
        result = kettlecorn("build", "project", *options, *flags, cwd=tmp_path, env=env)
        assert result.returncode == 0, result.stderr
        rows = pyarrow.parquet.read_table(tmp_path / "run/datasets/dataset.parquet").to_pylist()
        return json.loads(result.stdout), {row["module_name"]: row for row in rows}, result.stderr

    return run


def test_a_declared_pure_package_is_sliced_and_its_licence_is_kept(build, index, tmp_path):
    settings, asked = index
    project = tmp_path / "project"
    (project / "requirements.txt").write_text("soft-gate<2\nfast\n")
    (project / "setup.cfg").write_text("[metadata]\nlicense = MIT\n")
    for name, module, function in [("Gated", "soft_gate", "gate"), ("Fast", "fast", "act"), ("Odd", "stranger", "act")]:
        text = NETS.format(imports=f"import {module}", name=name, result=f"{module}.{function}(x) + 1")
        (project / f"use_{module}.py").write_text(text)
    summary, rows, _ = build(env=settings)
    assert (summary["dropped"], asked) == ({"missing_import": 3}, [])

    summary, rows, notes = build("--fetch-packages", env=settings)
    assert summary["missing_imports"] == {"fast": 1, "stranger": 1}
    assert "cannot use the package fast: it is not pure Python" in notes
    assert not [path for path in asked if "stranger" in path or "linux" in path]
    assert "# From the package soft_gate-1.0.\ndef gate(x):" in rows["Gated"]["python_code"]
    assert rows["Gated"]["licenses"] == ["GPL-3.0-only", "MIT", "NOASSERTION"]

    asked.clear()
    assert build("--fetch-packages", env=settings)[1] == rows
    assert asked == ["/fast/"]


def test_functions_are_counted_apart(build, tmp_path):
    function = "def soft_sign(x):\n    return x / (1 + torch.abs(x))\n"
    agent = NETS.format(imports=function, name="Agent", result="x.tanh() * 2").replace("forward", "policy")
    (tmp_path / "project/agent.py").write_text(agent)
    summary, rows, _ = build("--functions")
    assert (summary["classes"], summary["verified"], summary["rows"]) == (1, 1, 1)
    assert summary["functions"] == summary["sources"][0]["functions"]
    assert (summary["functions"]["found"], summary["functions"]["rows"]) == (1, 1)
    assert {name: row["entry_point"] for name, row in rows.items()} == {"Agent": "Agent", "soft_sign()": "SoftSign"}
    assert "Of 1 class and 1 function found" in (tmp_path / "run/datasets/README.md").read_text()
