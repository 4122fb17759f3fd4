import json
import re
from pathlib import Path

import pyarrow.parquet
import pytest
import torch

EXAMPLE = Path(__file__).parents[2] / "examples/operators.ini"


def synth(kettlecorn, folder, *flags):
    result = kettlecorn("synth", "-o", folder, "--json", "-j", 2, *flags)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def tasks_in(folder):
    return {path.name: path.read_text() for path in folder.glob("*.py")}


def dropped_in(folder):
    return [json.loads(line) for line in (folder / "dropped.jsonl").read_text().splitlines()]


def numbered(tasks, most):
    return {name: text for name, text in tasks.items() if int(name.partition("_")[0]) <= most}


@pytest.fixture(scope="module")
def even(kettlecorn, tmp_path_factory):
    """Flags that make every operator as likely as any other, so that few tasks use nearly all."""
    rows = json.loads(kettlecorn("synth", "--list-operators", "--json").stdout)
    weights = tmp_path_factory.mktemp("weights") / "even.ini"
    weights.write_text("".join(f"[{row['name']}]\nweight = 1\n" for row in rows))
    return ["--operators", weights, "--seed", 5, "--core-ops", "2", "--supporting-ops", "5-7"]


@pytest.fixture(scope="module")
def folder(kettlecorn, tmp_path_factory, even):
    folder = tmp_path_factory.mktemp("tasks")
    synth(kettlecorn, folder, "--count", 150, *even)
    return folder


def test_samples_are_valid_by_construction_and_all_are_counted(folder):
    summary = json.loads((folder / "synth.json").read_text())
    assert summary["written"] == len(tasks_in(folder)) == 150
    assert summary["samples"] == 150 + sum(summary["dropped"].values()) == 150 + len(dropped_in(folder))
    assert set(summary["dropped"]) <= {"constant", "insensitive", "ill_conditioned"}
    assert summary["distinct_outlines"] >= 145
    assert summary["operators_used"] == sum(count > 0 for count in summary["operators"].values()) > 160


@pytest.mark.parametrize("change", ["batch_size = 7", "height = 33", "seq_len = 19", "length = 75"])
def test_tasks_still_run_when_a_global_changes(folder, change):
    changed = 0
    for name, text in numbered(tasks_in(folder), 80).items():
        source, count = re.subn(rf"^{change.split()[0]} = \d+$", change, text, flags=re.MULTILINE)
        if count:
            task = {}
            exec(compile(source, name, "exec"), task)
            with torch.no_grad():
                output = task["Model"](*task["get_init_inputs"]()).eval()(*task["get_inputs"]())
            assert output.isfinite().all() and len(output) == task["batch_size"], name
            changed += 1
    assert changed >= 5


def test_a_task_depends_on_neither_the_count_nor_the_jobs_and_can_be_excluded(kettlecorn, folder, even, tmp_path):
    known = tasks_in(folder)
    [(name, third)] = [(name, text) for name, text in known.items() if name.startswith("3_")]
    benchmark = tmp_path / "benchmark.py"
    benchmark.write_text(re.sub(r"batch_size = \d+", "batch_size = 1024", third))
    result = kettlecorn("synth", "-o", tmp_path / "out", "--count", 8, "-j", 1, "--exclude-tasks", benchmark, *even)
    assert re.search(r"dropped: excluded +1 ", result.stdout), result.stderr
    tasks = tasks_in(tmp_path / "out")
    assert len(tasks) == 8
    assert set(numbered(known, 8).items()) - set(tasks.items()) == {(name, third)}


def test_the_same_command_resumes_and_keeps_what_the_user_changed(kettlecorn, folder, even):
    before = tasks_in(folder)
    edited, deleted = sorted(before)[:2]
    (folder / edited).write_text(before[edited] + "# mine\n")
    (folder / deleted).unlink()
    result = kettlecorn("synth", "-o", folder, "--count", 150, *even, env={"KETTLECORN_LOG_CALLS": "1"})
    assert "synth.study" not in result.stderr and f"{edited} has been changed" in result.stderr
    assert tasks_in(folder) == {**before, edited: before[edited] + "# mine\n"}

    result = kettlecorn("synth", "-o", folder, *even[:2], "--seed", 6, *even[4:])
    assert result.returncode == 2 and "other settings (seed was 5)" in result.stderr


def test_a_users_rows_become_tasks_that_build_verifies(kettlecorn, tmp_path):
    flags = ["--operators", EXAMPLE, "--only", "star_relu,low_rank_linear", "--core-ops", 1, "--supporting-ops", 1]
    summary = synth(kettlecorn, tmp_path / "tasks", "--count", 1, *flags)
    assert summary["operators"] == {"star_relu": 1, "low_rank_linear": 1}
    result = kettlecorn("build", "--synthetic-data-dir", tmp_path / "tasks", "--run-dir", tmp_path / "run", "--json")
    built = json.loads(result.stdout)
    assert built["classes"] == built["verified"] == built["pure"] == built["rows"] == 1

    def permissive():
        return pyarrow.parquet.read_table(tmp_path / "run/datasets/dataset_permissive.parquet")["licenses"].to_pylist()

    assert permissive() == [["MIT"]]
    [task] = (tmp_path / "tasks").glob("*.py")
    task.write_bytes(task.read_bytes().replace(b"\n", b"\r\n"))
    kettlecorn("build", "--synthetic-data-dir", tmp_path / "tasks", "--run-dir", tmp_path / "run")
    assert permissive() == [["MIT"]]
    task.write_text(task.read_text() + "# Someone else's work may have been put here.\n")
    kettlecorn("build", "--synthetic-data-dir", tmp_path / "tasks", "--run-dir", tmp_path / "run")
    assert permissive() == []


def test_what_matches_kernelbench_is_drawn_again(kettlecorn, tmp_path):
    result = kettlecorn("synth", "-o", tmp_path, "--count", 1, "--only", "tanh", "--core-ops", 0, "--supporting-ops", 1)
    assert "only 0 of 1 tasks were found" in result.stderr and not tasks_in(tmp_path)
    assert {sample["reason"] for sample in dropped_in(tmp_path)} == {"excluded"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_operator_file_is_read_as_windows_saves_it(kettlecorn, tmp_path, encoding):
    (tmp_path / "mine.ini").write_bytes("# café\r\n[mine]\r\nfamily =\xa0same\r\ncode = {x} + 1 \r\n".encode(encoding))
    result = kettlecorn("synth", "--operators", tmp_path / "mine.ini", "--only", "mine", "--list-operators", "--json")
    assert [row["code"] for row in json.loads(result.stdout)] == [["{x} + 1"]]


def test_rows_that_fail_are_reported_with_their_lines(kettlecorn, tmp_path):
    outside = tmp_path / "outside"
    rows = {
        "typo": ("torch.rleu({x})", "has no attribute 'rleu'"),
        "shape": ("{x}[:, :2]", "by the family it should be"),
        "domain": ("torch.log({x})", "NaN"),
        "noise": ("{x} + torch.randn_like({x})", "different outputs"),
        "writes": (f"open({str(outside)!r}, 'w'); {{x}} + 1", "Error"),
    }
    file = tmp_path / "bad.ini"
    file.write_text("".join(f"[{name}]\nfamily = same\ncode = {code}\n" for name, (code, _) in rows.items()))
    result = kettlecorn("synth", "-o", tmp_path / "out", "--operators", file)
    assert result.returncode == 2
    for index, (name, (_, words)) in enumerate(rows.items()):
        assert re.search(rf"bad.ini:{3 * index + 1}: \[{name}\] .*{re.escape(words)}", result.stderr), result.stderr
    assert not outside.exists() and not tasks_in(tmp_path / "out")


def test_a_run_that_finds_only_duplicates_stops_and_says_so(kettlecorn, tmp_path):
    flags = ["--only", "tanh", "--core-ops", 0, "--supporting-ops", 1, "--keep-benchmarks"]
    result = kettlecorn("synth", "-o", tmp_path, "--count", 100_000, "-j", 1, *flags)
    assert result.returncode == 0 and "of 100000 tasks were found" in result.stderr
    assert 1 <= len(tasks_in(tmp_path)) <= 4
    assert {sample["reason"] for sample in dropped_in(tmp_path)} == {"duplicate"}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--core-ops", "3-1"], "--core-ops: `3-1`"),
        (["--supporting-ops", "many"], "--supporting-ops: `many`"),
        (["--core-ops", "0", "--supporting-ops", "0"], "make no task"),
        (["--only", "rleu"], "no operator is named `rleu`"),
        (["--operators", "absent.ini"], "cannot read absent.ini"),
        (["--exclude-tasks", "absent"], "absent"),
        (["--base-url", "http://127.0.0.1:1"], "needs --model"),
    ],
)
def test_bad_flags_are_named_and_nothing_is_made(kettlecorn, tmp_path, flags, words):
    result = kettlecorn("synth", "-o", tmp_path / "out", *flags)
    assert result.returncode == 2 and words in result.stderr
    assert not (tmp_path / "out").exists()
