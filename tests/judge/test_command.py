"""`kettlecorn judge` and `kettlecorn doctor`, as a user runs them."""

import json
import shutil
from pathlib import Path

import pytest

import kettlecorn as package

RELU = Path(__file__).parent / "cases" / "relu"


def test_prints_a_line_for_each_candidate_in_order(kettlecorn):
    candidates = [RELU / "refuse_identity.py", RELU / "accept_plain.py"]
    result = kettlecorn("judge", RELU / "task.py", *candidates, "--device", "cpu")
    assert result.returncode == 1
    heads = [line for line in result.stdout.splitlines() if not line.startswith(" ")]
    assert heads[0] == f"{candidates[0]}: wrong (values)"
    assert heads[1].startswith(f"{candidates[1]}: correct on cpu, pure")


def test_takes_the_code_out_of_a_reply(kettlecorn, tmp_path):
    reply = f"<think>Simple.</think>Here it is:\n```python\n{(RELU / 'accept_plain.py').read_text()}```\nDone."
    batch = tmp_path / "batch.jsonl"
    batch.write_text(json.dumps({"task": (RELU / "task.py").read_text(), "reply": reply}) + "\r\n\r\n")
    result = kettlecorn("judge", "--batch", batch, "--json", "--device", "cpu")
    assert result.returncode == 0
    assert "seccomp" in json.loads(result.stdout)["sandbox"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([RELU / "task.py"], "at least one CANDIDATE"),
        ([RELU / "task.py", "missing.py"], "missing.py"),
        ([RELU / "task.py", RELU / "task.py", "--rules", "lax"], "--rules"),
        ([RELU / "task.py", RELU / "task.py", "--timeout", "0"], "--timeout"),
        ([RELU / "task.py", RELU / "task.py", "--device", "cuda"], "no NVIDIA GPU"),
        (["--batch", "batch.jsonl"], '"reply"'),
    ],
)
def test_names_the_cause_of_bad_usage(kettlecorn, tmp_path, arguments, cause):
    (tmp_path / "batch.jsonl").write_text('{"task": "x"}\n')
    result = kettlecorn("judge", *arguments, cwd=tmp_path, env={"CUDA_VISIBLE_DEVICES": ""})
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


def test_doctor_finds_a_missing_sandbox_and_a_working_executor(kettlecorn, tmp_path):
    (tmp_path / "torch-2.11.01.dist-info").mkdir()
    (tmp_path / "torch-2.11.01.dist-info/METADATA").write_text("Name: torch\nVersion: 2.11.01\n")
    path = f"{tmp_path}:{kettlecorn.environment['PYTHONPATH']}"
    result = kettlecorn("doctor", "--json", env={"KETTLECORN_SANDBOX_SKIP": "landlock,namespaces", "PYTHONPATH": path})
    checks = {check["name"]: check for check in json.loads(result.stdout)["checks"]}
    assert result.returncode == 3
    assert [name for name, check in checks.items() if check["health"] == "problem"] == ["sandbox"]
    assert checks["cpu"]["health"] == "ok"
    assert checks["torch"]["advice"].startswith("not a tested version (2.11.0, ")


def test_shows_the_end_of_what_a_candidate_printed(kettlecorn, tmp_path):
    noisy = "import os\nprint('é' * 9000)\nos.write(2, b'\\x1b[2J\\xff\\n')\nprint('last', end='')\nos._exit(1)"
    (tmp_path / "noisy.py").write_text("import helper")
    (tmp_path / "helper.py").write_text(noisy)
    (tmp_path / "task.py").write_text((RELU / "task.py").read_text() + "print('the task')\n")
    result = kettlecorn(
        "judge", "task.py", "noisy.py", RELU / "accept_plain.py", "--device", "cpu", "--json", cwd=tmp_path
    )
    crashed, quiet = (json.loads(line)["printed"] for line in result.stdout.splitlines())
    cut, letters, *rest = crashed.split("\n")
    assert (cut, set(letters), rest, quiet) == ("...", {"é"}, [r"\x1b[2J\xff", "last"], "")
    assert len(crashed.encode()) <= 2000


def test_the_build_id_covers_all_that_was_built(kettlecorn, tmp_path):
    copy = shutil.copytree(
        Path(package.__file__).parent, tmp_path / "kettlecorn", ignore=shutil.ignore_patterns("*.pyc")
    )
    ids = [kettlecorn("--build-id").stdout]
    for name in (None, "worker/judge/measure.py", "lib/libkettlecorn.so", "bin/kettlecorn"):
        if name:
            with (copy / name).open("ab") as file:
                file.write(b"\n")
        ids.append(kettlecorn("--build-id", env={"PYTHONPATH": str(tmp_path)}).stdout)
    assert ids[0] == ids[1] and len(set(ids)) == 4
