"""One real build, which is killed on its way and resumed; the tests look at what it left."""

import hashlib
import json
import os
import pty
import re
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pyarrow
import pyarrow.parquet
import pytest

from worker.processes import descendants, is_running, namespaces, wait_until

AFFINE = """import torch
from torch import nn


class Affine(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.b = nn.Parameter(torch.zeros(dim))
        self.w = nn.Parameter(torch.ones(dim))

    def forward(self, x):
        return x * self.w + self.b
"""
OTHERS = """import os
import time

import not_installed_anywhere
import torch
from torch import nn


class Halves(nn.Module):
    def forward(self, x):
        return x.relu(), x.tanh()


class Needy(nn.Module):
    def forward(self, x):
        return not_installed_anywhere.f(x)


class Dies(nn.Module):
    def forward(self, x):
        os.abort()
"""
TASK = """# SPDX-License-Identifier: Apache-2.0
import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return x.softmax(-1)


def get_inputs():
    return [torch.rand(5, 7)]


def get_init_inputs():
    return []
"""
FILES = {
    "first/models.py": AFFINE.replace("Affine", "Renamed").replace("self.w", "self.scale"),
    "starred/LICENSE": "MIT License\n\nto deal in the Software without restriction",
    "starred/pkg/affine.py": AFFINE,
    "starred/vendor/COPYING": "GNU General Public License, version 3",
    "starred/vendor/others.py": OTHERS,
    "tasks/softmax.py": TASK,
    "tasks/broken.py": TASK.replace("softmax(-1)", "no_such_method()"),
    "list.json": json.dumps(["first", "missing", {"source": "starred", "stars": 9}]),
}
ARGUMENTS = [
    "build",
    "list.json",
    "--synthetic-data-dir",
    "tasks",
    "--run-dir",
    "run",
    "--device",
    "cpu",
    "--jobs",
    "1",
    "--keep-benchmarks",
]


def query(folder, sql):
    with closing(sqlite3.connect(f"file:{folder}/run/kettlecorn.sqlite?mode=ro", uri=True)) as store:
        return store.execute(sql).fetchall()


def start(kettlecorn, folder, **options):
    return subprocess.Popen(
        [*kettlecorn.prefix, *ARGUMENTS], cwd=folder, env=kettlecorn.environment | {"TERM": "xterm"}, **options
    )


@pytest.fixture(scope="module")
def built(kettlecorn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    with start(kettlecorn, folder, stderr=subprocess.DEVNULL) as first:
        try:
            wait_until(lambda: first.poll() is not None or query(folder, "SELECT * FROM classes"))
            rival = kettlecorn(*ARGUMENTS, cwd=folder)
            first.send_signal(signal.SIGSTOP)
            workers = descendants(first.pid)
        finally:
            first.kill()
    left = sorted(path.name for path in (folder / "run").rglob("*") if path.suffix in (".parquet", ".json"))
    result = kettlecorn(*ARGUMENTS, cwd=folder)
    assert result.returncode == 0, result.stderr
    return SimpleNamespace(folder=folder, rival=rival, workers=workers, left=left, result=result)


@pytest.fixture
def copy(built, tmp_path):
    return Path(shutil.copytree(built.folder, tmp_path / "copy"))


def rows(folder, name="dataset"):
    return pyarrow.parquet.read_table(folder / f"run/datasets/{name}.parquet").to_pylist()


def test_a_killed_run_leaves_nothing_behind_and_resumes(built):
    assert built.workers
    assert not any(map(is_running, built.workers))
    assert built.left == []
    assert "of them from the store" in built.result.stderr
    assert "\r" not in built.result.stderr and "\x1b" not in built.result.stderr


def test_a_second_run_on_the_folder_is_refused(built):
    assert built.rival.returncode == 2
    assert built.rival.stderr == "kettlecorn: another run is using run: wait for it, or choose another --run-dir\n"


def test_every_class_is_a_row_or_has_a_reason(built):
    summary = json.loads((built.folder / "run/summary.json").read_text())
    counts = ("classes", "runnable", "verified", "pure", "dynamic", "rows")
    assert [summary[key] for key in counts] == [7, 4, 4, 4, 4, 3]
    assert summary["dropped"] == {"duplicate": 1, "missing_import": 1, "crash": 1, "bad_task": 1}
    assert summary["missing_imports"] == {"not_installed_anywhere": 1}
    by_source = [(source["source"], source["classes"], source["rows"]) for source in summary["sources"]]
    assert by_source == [("first", 1, 0), ("missing", 0, 0), ("starred", 4, 2), ("tasks", 2, 1)]
    assert "kettlecorn: missing: no such file or folder\n" in built.result.stderr
    messages = dict(query(built.folder, "SELECT reason, message FROM classes"))
    assert messages["duplicate"] == "the same graph as Affine in pkg/affine.py of starred"
    assert "no_such_method" in messages["bad_task"]


def test_the_files_have_kernelbooks_columns_and_ours(built):
    text, texts, flag = pyarrow.string(), pyarrow.list_(pyarrow.string()), pyarrow.bool_()
    theirs = "entry_point python_code triton_code original_triton_code repo_name module_name sha repo_link"
    types = dict.fromkeys(
        f"{theirs} id source_path verified_on torch_version triton_version precision mode".split(), text
    )
    types |= {"uuid": pyarrow.int64(), "stars": pyarrow.int64(), "licenses": texts, "ops": texts}
    types |= {"generator": pyarrow.string(), "families": texts}
    types |= {
        "synthetic": flag,
        "pure": flag,
        "backward": flag,
        "plan": pyarrow.string(),
        "dynamic": flag,
        "max_error": pyarrow.float64(),
        "speedup": pyarrow.float64(),
    }
    files = sorted((built.folder / "run/datasets").glob("*.parquet"))
    assert [file.stem for file in files] == ["dataset", "dataset_permissive", "scrape_dataset", "synthetic_dataset"]
    for file in files:
        schema = pyarrow.parquet.read_schema(file)
        assert dict(zip(schema.names, schema.types, strict=True)) == types
        assert schema.metadata[b"kettlecorn_format"] == b"1"


def test_rows_are_sorted_numbered_and_say_where_they_came_from(built):
    table = rows(built.folder)
    assert [row["uuid"] for row in table] == [0, 1, 2]
    assert [row["id"] for row in table] == sorted(row["id"] for row in table)
    origins = {r["entry_point"]: (r["repo_name"], r["source_path"], r["licenses"], r["stars"]) for r in table}
    assert origins == {
        "Affine": ("starred", "pkg/affine.py", ["MIT"], 9),
        "Halves": ("starred", "vendor/others.py", ["GPL-3.0", "MIT"], 9),
        "Model": ("tasks", "softmax.py", ["Apache-2.0"], 0),
    }
    for row in table:
        assert f"class {row['entry_point']}New" in row["triton_code"]
        assert row["ops"] and row["verified_on"] == "cpu" and row["max_error"] < 1e-3 and row["speedup"] is None
    parts = {
        "scrape_dataset": {"Affine", "Halves"},
        "synthetic_dataset": {"Model"},
        "dataset_permissive": {"Affine", "Model"},
    }
    for name, entry_points in parts.items():
        assert rows(built.folder, name) == [row for row in table if row["entry_point"] in entry_points]


def test_the_same_command_redoes_nothing_even_in_another_place(kettlecorn, built, copy):
    result = kettlecorn(*ARGUMENTS, cwd=copy)
    assert "7/7 classes" in result.stderr and "7 of them from the store" in result.stderr
    digests = [hashlib.sha256((f / "run/datasets/dataset.parquet").read_bytes()).digest() for f in (built.folder, copy)]
    assert digests[0] == digests[1]


def outputs(run):
    return {path.relative_to(run): path.read_bytes() for path in [*run.glob("datasets/*"), *run.glob("*.json")]}


def test_a_kill_at_any_moment_leaves_only_whole_files(kettlecorn, built, copy):
    wanted = outputs(built.folder / "run")
    began = time.monotonic()
    kettlecorn(*ARGUMENTS, cwd=copy)
    seconds = time.monotonic() - began
    for share in (0.2, 0.5, 0.7, 0.85, 0.95):
        shutil.rmtree(copy / "run/datasets", ignore_errors=True)
        with start(kettlecorn, copy, stderr=subprocess.DEVNULL) as process:
            time.sleep(share * seconds)
            process.kill()
        assert outputs(copy / "run").items() <= wanted.items()
    assert "7 of them from the store" in kettlecorn(*ARGUMENTS, cwd=copy).stderr
    assert outputs(copy / "run") == wanted


# Runs the command with less and less room in a folder, then with plenty, and keeps what each run left.
ON_A_SMALL_DISK = """
mkdir -p $SMALL && cp -a $SMALL was && mount -t tmpfs -o size=16m none $SMALL && cp -a was/. $SMALL || exit 1
for kib in $ROOM plenty; do
  rm -f $SMALL/filler
  [ $kib = plenty ] || { cat /dev/zero > $SMALL/filler; truncate -s -${kib}K $SMALL/filler; } 2> /dev/null
  "$@" > /dev/null 2> said.$kib; echo $? > status.$kib
  mkdir left.$kib && cp -r run/datasets run/*.json left.$kib
done
"""


@pytest.mark.parametrize(("small", "room"), [("run", "0 40 120 200"), ("temporary", "0 1000")])
def test_a_full_disk_is_named_and_nothing_is_lost(kettlecorn, built, copy, small, room):
    (copy / "tasks/new.py").write_text("not a task")
    variables = {"SMALL": small, "ROOM": room, "TMPDIR": str(copy / "temporary")}
    (copy / "temporary").mkdir()
    command = [*namespaces("--mount"), "sh", "-c", ON_A_SMALL_DISK, "sh", *kettlecorn.prefix, *ARGUMENTS]
    subprocess.run(command, cwd=copy, env=kettlecorn.environment | variables, check=True)
    for kib in room.split():
        assert (copy / f"status.{kib}").read_text() == "3\n"
        assert re.search("disk is full|disk has room|No space left", (copy / f"said.{kib}").read_text())
        assert outputs(copy / f"left.{kib}") == outputs(built.folder / "run")
    assert "8/8 classes" in (copy / "said.plenty").read_text()
    parquet = Path("datasets/dataset.parquet")
    assert outputs(copy / "left.plenty")[parquet] == outputs(built.folder / "run")[parquet]


def test_limit_takes_the_first_classes_and_prune_removes_the_others(kettlecorn, copy):
    summary = json.loads(kettlecorn(*ARGUMENTS, "--limit", "1", "--prune", "--json", cwd=copy).stdout)
    assert (summary["classes"], summary["rows"]) == (1, 1)
    assert [row["repo_name"] for row in rows(copy)] == ["first"]
    assert rows(copy, "synthetic_dataset") == []


def rerun(kettlecorn, folder, *arguments):
    return kettlecorn("build", *arguments, *ARGUMENTS[ARGUMENTS.index("--run-dir") :], cwd=folder)


def test_rows_that_a_command_does_not_name_or_cannot_read_stay(kettlecorn, built, copy):
    def assert_all_stay(*arguments):
        result = rerun(kettlecorn, copy, *arguments)
        assert result.returncode == 0, result.stderr
        assert rows(copy) == rows(built.folder)
        assert query(copy, "SELECT count(*) FROM classes") == [(7,)]
        return result.stderr

    assert "keeping 6 classes" in assert_all_stay("list.json", "--limit", "1")
    assert_all_stay("starrd", "./first/")
    (copy / "starred/pkg/affine.py").write_text("def (")
    (copy / "tasks/softmax.py").write_text("#" * (17 << 20))
    shutil.rmtree(copy / "first")
    (copy / "first").mkdir()
    assert "keeping 3 classes" in assert_all_stay("list.json", "--synthetic-data-dir", "tasks")
    assert kettlecorn("merge", "run", "-o", "merged/run", cwd=copy).returncode == 0
    assert rows(copy / "merged") == rows(built.folder)


def test_a_row_whose_class_gives_no_task_this_time_stays(kettlecorn, built, copy):
    (copy / "starred/pkg/helpers.py").write_text("def (")
    (copy / "starred/pkg/affine.py").write_text("from .helpers import f\n" + AFFINE.replace("x * self.w", "f(x)"))
    (copy / "tasks/softmax.py").write_text(TASK.replace("get_inputs", "get_input"))
    for _ in range(2):
        result = kettlecorn(*ARGUMENTS, "--json", cwd=copy)
        assert "keeping 2 classes" in result.stderr and rows(copy) == rows(built.folder)
        assert json.loads(result.stdout)["dropped"].items() >= {("unresolved_import", 1), ("bad_task", 2)}
    assert kettlecorn("merge", "run", "-o", "merged/run", cwd=copy).returncode == 0
    assert rows(copy / "merged") == rows(built.folder)
    (copy / "starred/pkg/helpers.py").unlink()
    for name in ("starred/pkg/affine.py", "tasks/softmax.py"):
        (copy / name).write_text(FILES[name])
    assert "keeping" not in kettlecorn(*ARGUMENTS, cwd=copy).stderr
    assert outputs(copy / "run") == outputs(built.folder / "run")


def test_a_kept_row_does_not_lose_its_place_to_its_duplicate(kettlecorn, copy):
    shutil.copytree(copy / "first", copy / "second")
    rerun(kettlecorn, copy, "first", "second", "--prune")
    for _ in range(2):
        rerun(kettlecorn, copy, "second")
        assert [row["repo_name"] for row in rows(copy)] == ["first"]


def test_rows_stay_without_the_ledger_that_listed_them(kettlecorn, built, copy):
    with closing(sqlite3.connect(copy / "run/kettlecorn.sqlite")) as store:
        store.executescript("DELETE FROM classes; DELETE FROM results WHERE key = 'latest build'")
    assert rerun(kettlecorn, copy, "first").returncode == 0
    assert rows(copy) == rows(built.folder)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["starrd", "--seed", "5"], "no source could be read"),
        (["first", "--tune"], "--tune measures on a GPU"),
        (["first", "--shard-id", "0", "--num-shards", "2"], "would lose 3 rows"),
    ],
)
def test_a_refused_command_changes_nothing(kettlecorn, built, copy, arguments, cause):
    def dump(folder):
        tables = query(folder, "SELECT name FROM sqlite_master WHERE type = 'table'")
        return {name: sorted(query(folder, f"SELECT * FROM {name}"), key=str) for (name,) in tables}

    result = rerun(kettlecorn, copy, *arguments)
    assert result.returncode == 2 and cause in result.stderr
    assert outputs(copy / "run") == outputs(built.folder / "run")
    assert dump(copy) == dump(built.folder)


def test_a_row_that_cannot_be_run_this_time_is_not_lost(kettlecorn, built, copy):
    (copy / "starred/pkg/affine.py").write_text("import gone\n" + AFFINE.replace("x * self.w", "gone.f(x)"))
    result = kettlecorn(*ARGUMENTS, cwd=copy)
    assert result.returncode == 2
    assert (
        "would lose 1 row, such as Affine in pkg/affine.py, which failed this time with missing_import" in result.stderr
    )
    assert outputs(copy / "run") == outputs(built.folder / "run")
    assert json.loads(kettlecorn("show", "run", "Affine", "--json", cwd=copy).stdout)["uuid"] is not None


def test_another_tools_files_stay(kettlecorn, copy):
    for name in ("summary.json", "report.html"):
        (copy / "run" / name).write_text('{"format": 1}')
    assert json.loads(kettlecorn(*ARGUMENTS, "--json", cwd=copy).stdout)["rows"] == 3
    assert "report.kettlecorn.html" in kettlecorn("report", "run", cwd=copy).stdout
    assert {(copy / "run" / name).read_text() for name in ("summary.json", "report.html")} == {'{"format": 1}'}
    for name in ("kettlecorn.sqlite", "kettlecorn.sqlite-wal", "datasets/dataset.parquet"):
        result = kettlecorn("report", "run", "-o", f"run/{name}", cwd=copy)
        assert result.returncode == 2 and "is left as it is" in result.stderr

    (copy / "theirs/datasets").mkdir(parents=True)
    pyarrow.parquet.write_table(pyarrow.table({"uuid": [0]}), copy / "theirs/datasets/dataset.parquet")
    assert "not written by Kettlecorn" in kettlecorn("build", "first", "--run-dir", "theirs", cwd=copy).stderr
    assert sorted(path.name for path in (copy / "theirs").rglob("*")) == ["dataset.parquet", "datasets"]
    assert kettlecorn("build", "starrd", "--run-dir", "new", cwd=copy).returncode == 2
    assert not (copy / "new").exists()


def test_a_benchmark_is_excluded_whatever_its_names_and_sizes(kettlecorn, copy):
    huge = TASK.replace("5, 7", "10**6, 10**6")
    benchmark = {
        "level1/1_softmax.py": huge.replace("x.softmax(-1)", "torch.nn.Softmax(dim=1)(x)"),
        "level2/1_unrelated.py": huge.replace("softmax", "cumsum"),
        "level4/1_untraceable.py": AFFINE.replace("Affine", "Model").replace("x", "data")
        + "def get_inputs():\n    import not_installed_anywhere\ndef get_init_inputs():\n    return [10**6]\n",
    }
    for name, text in benchmark.items():
        (copy / "bench" / name).parent.mkdir(parents=True)
        (copy / "bench" / name).write_text(text)
    result = kettlecorn(*ARGUMENTS, "--exclude-tasks", "bench/", "--json", cwd=copy)
    summary = json.loads(result.stdout)
    assert summary["settings"]["exclude_tasks"] == {"set": "bench", "tasks": 3, "traced": 2}
    assert summary["classes"] == summary["rows"] + sum(summary["dropped"].values())
    assert [row["entry_point"] for row in rows(copy)] == ["Halves"]
    assert dict(query(copy, "SELECT name, message FROM classes WHERE reason = 'excluded'")) == {
        "softmax": "the same graph as level1/1_softmax",
        "Affine": "nearly the same text as level4/1_untraceable",
        "Renamed": "nearly the same text as level4/1_untraceable",
    }
    assert "level4/1_untraceable is excluded by its text alone: ModuleNotFoundError" in result.stderr
    assert "no benchmark" not in result.stderr
    card = (copy / "run/datasets/README.md").read_text()
    assert "`bench` by graph or by text was excluded, which cost 3 rows" in card
    assert "config_name: synthetic" not in card


def test_kernelbench_is_excluded_unless_it_is_kept(kettlecorn, built, copy):
    result = kettlecorn(*(word for word in ARGUMENTS if word != "--keep-benchmarks"), cwd=copy)
    assert "excluded 1 class" in result.stderr and "no benchmark" not in result.stderr
    assert query(copy, "SELECT name, message FROM classes WHERE reason = 'excluded'") == [
        ("softmax", "the same graph as KernelBench's level 1, problem 23")
    ]
    assert {row["entry_point"] for row in rows(copy)} == {"Affine", "Halves"}
    assert "a task of KernelBench by graph or by text" in (copy / "run/datasets/README.md").read_text()
    for flags, count in (([], 2), (["--keep-benchmarks"], 3)):
        merged = kettlecorn("merge", "run", "-o", f"merged{count}", "--json", *flags, cwd=copy)
        assert json.loads(merged.stdout)["rows"] == count


def test_a_benchmark_that_cannot_be_read_stops_the_build(kettlecorn, built, copy):
    result = kettlecorn(*ARGUMENTS, "--exclude-tasks", "nowhere", cwd=copy)
    assert result.returncode == 2 and "cannot read nowhere" in result.stderr
    assert rows(copy) == rows(built.folder)


def test_the_card_counts_credits_and_warns(built):
    assert "no benchmark was excluded" in built.result.stderr
    card = (built.folder / "run/datasets/README.md").read_text()
    for part in (
        "- config_name: default\n  data_files: dataset.parquet\n",
        "| `permissive` | `dataset_permissive.parquet` | 2 |",
        "| `GPL-3.0` | 1 |\n| `MIT` | 2 |",
        "No benchmark was excluded",
        "writer made 3 of the pairs, and PyTorch's Inductor 0",
        "code copied from its templates",
    ):
        assert part in card


def test_an_edited_card_stays(kettlecorn, copy):
    (copy / "run/datasets/README.md").write_text("mine")
    kettlecorn(*ARGUMENTS, cwd=copy)
    assert (copy / "run/datasets/README.md").read_text() == "mine"
    assert "PyTorch" in (copy / "run/datasets/README.kettlecorn.md").read_text()


def test_a_terminal_gets_a_status_line_and_ctrl_c_keeps_the_last_dataset(kettlecorn, built, copy):
    (copy / "tasks/hangs.py").write_text(TASK + "\nwhile True:\n    pass\n")
    screen, terminal = pty.openpty()
    with start(
        kettlecorn, copy, stderr=terminal, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        os.close(terminal)
        shown = b""
        try:
            while not re.search(rb"/8 classes, [^\r]*; \w+ing hangs for ", shown):
                shown += os.read(screen, 4096)
        finally:
            process.send_signal(signal.SIGINT)
    assert b"\r\x1b[K" in shown
    assert b"interrupted; the same command resumes" in os.read(screen, 65536)
    os.close(screen)
    assert process.returncode == -signal.SIGINT
    assert rows(copy) == rows(built.folder)
    assert "keeping 6 classes" in rerun(kettlecorn, copy, "first").stderr
    assert rows(copy) == rows(built.folder)


def test_the_dataset_is_a_task_set(kettlecorn, built):
    listed = kettlecorn("tasks", built.folder / "run/datasets/dataset.parquet", "--no-check", "--json")
    found = [(line["task_id"], line["problem_id"]) for line in map(json.loads, listed.stdout.splitlines())]
    assert found == [(row["id"], row["uuid"]) for row in rows(built.folder)]
