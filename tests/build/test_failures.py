"""Failures that need no real module to show."""

import json
import os
import re
import socket
import sqlite3
import subprocess

import pytest

from worker.processes import descendants, is_running, namespaces, wait_until


def kill_and_wait_for_descendants(process):
    others = descendants(process.pid)
    process.kill()
    assert others
    wait_until(lambda: not any(map(is_running, others)), seconds=45)  # git's own limit on a stall is 60


@pytest.mark.parametrize("name", ["stalls.git", "stalls.zip"])
def test_a_download_does_not_outlive_a_killed_run(kettlecorn, tmp_path, name):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(300)
        url = f"http://127.0.0.1:{server.getsockname()[1]}/{name}"
        environment = kettlecorn.environment | {"no_proxy": "127.0.0.1", "GIT_CONFIG_GLOBAL": os.devnull}
        command = [*kettlecorn.prefix, "build", url, "--run-dir", tmp_path]
        with subprocess.Popen(command, env=environment) as process, server.accept()[0]:
            kill_and_wait_for_descendants(process)


def test_a_parent_that_is_still_importing_does_not_outlive_a_killed_run(kettlecorn, tmp_path):
    (tmp_path / "slow").mkdir()
    (tmp_path / "slow/torch.py").write_text(f"import time\nopen('{tmp_path}/importing', 'w')\ntime.sleep(600)\n")
    (tmp_path / "model.py").write_text("import torch\nclass Net(torch.nn.Module):\n    def forward(self, x): ...\n")
    (tmp_path / "temporary").mkdir()
    path = f"{tmp_path}/slow:{kettlecorn.environment['PYTHONPATH']}"
    environment = kettlecorn.environment | {"PYTHONPATH": path, "TMPDIR": str(tmp_path / "temporary")}
    command = [*kettlecorn.prefix, "build", "model.py", "--run-dir", "run"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as process:
        wait_until((tmp_path / "importing").exists)
        kill_and_wait_for_descendants(process)
    assert not [file for file in (tmp_path / "temporary").rglob("*") if file.is_file()]


def test_output_that_cannot_be_written_is_an_error(kettlecorn, tmp_path):
    (tmp_path / "empty").mkdir()
    with open("/dev/full", "w") as full:
        command = [*kettlecorn.prefix, "build", "empty", "--run-dir", "run", "--json"]
        result = subprocess.run(command, cwd=tmp_path, env=kettlecorn.environment, stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 3 and b"cannot write the output: No space left" in result.stderr


@pytest.mark.parametrize("files", [1, 2, 3, 4, 5])
def test_a_disk_with_no_room_for_the_run_folder_is_named(kettlecorn, tmp_path, files):
    (tmp_path / "small").mkdir()
    script = f'mount -t tmpfs -o nr_inodes={files} none small && exec "$@" build . --run-dir small/run'
    command = [*namespaces("--mount"), "sh", "-c", script, "sh", *kettlecorn.prefix]
    result = subprocess.run(command, cwd=tmp_path, env=kettlecorn.environment, capture_output=True, text=True)
    assert result.returncode == 3 and re.search("No space left|disk is full", result.stderr), result.stderr


def test_a_link_does_not_bring_a_file_from_outside_into_the_tasks(kettlecorn, tmp_path):
    (tmp_path / "tasks").mkdir()
    (tmp_path / "private.py").write_text("KEY = 'mine'\n")
    (tmp_path / "tasks/task.py").symlink_to(tmp_path / "private.py")
    result = kettlecorn("build", "--synthetic-data-dir", "tasks", "--run-dir", "run", "--json", cwd=tmp_path)
    assert json.loads(result.stdout)["classes"] == 0
    assert "skipped task.py: it is a link that leads out of the folder" in result.stderr


def test_a_class_whose_worker_was_killed_from_outside_leaves_no_result_to_reuse(kettlecorn, tmp_path):
    (tmp_path / "tasks").mkdir()
    (tmp_path / "tasks/task.py").write_text(
        "import os, signal, torch\n"
        "class Model(torch.nn.Module):\n"
        "    def forward(self, x):\n"
        "        if not x.is_meta:\n"
        "            os.kill(os.getpid(), signal.SIGTERM)\n"
        "        return x + 1\n"
        "def get_inputs(): return [torch.rand(3, 4)]\n"
        "def get_init_inputs(): return []\n"
    )
    flags = ["--synthetic-data-dir", tmp_path / "tasks", "--run-dir", tmp_path / "run", "--generator", "writer"]
    kettlecorn("build", *flags, "--device", "cpu")
    store = sqlite3.connect(tmp_path / "run/kettlecorn.sqlite")
    (message,) = store.execute("SELECT message FROM classes").fetchone()
    assert "signal 15" in message
    assert not store.execute("SELECT value FROM results WHERE value LIKE '%signal 15%'").fetchall()
