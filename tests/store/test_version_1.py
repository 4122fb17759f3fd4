"""version_1/ has each kind of run folder as the first release wrote it. Never make them anew.

| `whole` | A build, an audit and an eval of the FILES of tests/cluster/conftest.py. |
| `shards` | Two shards of a build of `tasks`. |
| `generate` | Two answers to `tasks` under `template.txt`, the two shards of their eval, and its merge. |
| `serve` | One episode. |
| `synth` | One task. |
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pyarrow.parquet
import pytest

from llm.llm_server import LlmServer, error
from llm.samples import answer, read_lines


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).with_name("version_1"), tmp_path / "old")


@pytest.fixture
def old(kettlecorn, folder):
    """Runs a command in a copy of version_1/."""

    def command(*arguments, status=0):
        result = kettlecorn(*arguments, cwd=folder)
        assert result.returncode == status, result.stderr
        return result.stderr if status else result.stdout

    return command


def query(store, sql):
    with closing(sqlite3.connect(store, isolation_level=None)) as connection:
        return connection.execute(sql).fetchall()


def assert_same_tables(new, earlier):
    """A release that changes these tables must give them a new format's number, or earlier ones would misread them."""
    sql = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c ORDER BY t.name, c.cid"
    if query(new / "kettlecorn.sqlite", "PRAGMA user_version") == [(1,)]:
        columns = query(earlier / "kettlecorn.sqlite", sql)
        assert [column for column in query(new / "kettlecorn.sqlite", sql) if column[0] in dict(columns)] == columns


def test_show_tells_of_its_build(old):
    text = old("show", "whole", "Copy")
    assert "the same graph as Original in a.py of starred" in text and "has not finished" not in text
    assert "def tanh_mul_kernel_0" in old("show", "whole", "Original", "--candidate")


@pytest.mark.parametrize(("kind", "file"), [("eval", "eval_verdicts.jsonl"), ("audit", "audit.jsonl")])
def test_show_gives_the_verdicts_that_it_wrote(old, folder, kind, file):
    written = read_lines(folder / "whole" / file)[0]
    shown = json.loads(old("show", "whole", "0", "--of", kind, "--json"))
    for field in ("candidate", "status", "reason", "pure", "max_error", "sandbox"):
        assert shown[field] == written[field]


@pytest.mark.parametrize(
    ("kind", "contents"), [("build", "4 classes, 2 rows"), ("eval", "1 verdict"), ("audit", "2 verdicts")]
)
def test_report_reads_it(old, kind, contents):
    assert f"({contents}," in old("report", "whole", "--of", kind)


def test_its_dataset_and_its_answers_are_exported(old, folder):
    dataset = "whole/datasets/dataset.parquet"
    counts = json.loads(old("export", dataset, "--json", "-o", "rows.jsonl"))
    assert (counts["written"], counts["dropped"]) == (1, {"excluded": 1})  # that release kept KernelBench's ReLU
    old("export", dataset, "--keep-benchmarks", "-o", "rows.jsonl")
    assert ["@triton.jit" in str(line) for line in read_lines(folder / "rows.jsonl")] == [True, True]
    old("export", "generate", "--format", "alpaca", "-o", "answers.json")
    [example] = json.loads((folder / "answers.json").read_text())
    assert answer(2).strip() in example["output"]


@pytest.mark.parametrize(("parts", "like"), [("whole", "whole"), ("shards", "shards/0")])
def test_its_builds_are_merged(old, folder, parts, like):
    old("merge", parts, "-o", "merged")
    before, after = (pyarrow.parquet.read_table(folder / run / "datasets/dataset.parquet") for run in (like, "merged"))
    assert after.select(before.column_names).to_pylist() == before.to_pylist()
    assert_same_tables(folder / "merged", folder / "shards/0")


def test_its_evals_shards_are_merged_and_compared(old, folder):
    summary = json.loads(old("merge", "generate", "-o", "merged", "--compare", "generate", "--json"))
    [level], [other] = summary["levels"], summary["compare"]["other"]
    assert (level["answers"], level["correct"]) == (other["answers"], other["correct"]) == (2, 1)
    assert_same_tables(folder / "merged", folder / "generate")


def test_a_build_goes_on_in_it_with_its_seed(old, folder):
    (folder / "empty").mkdir()
    assert json.loads(old("build", "empty", "--run-dir", "whole", "--json"))["settings"]["seed"] == 7


def test_generate_pays_for_no_reply_again(old):
    flags = ["--tasks", "tasks", "--run-dir", "generate", "--model", "m", "--template", "template.txt", "-k", 2]
    with LlmServer([error(401)]) as server:
        summary = json.loads(old("generate", *flags, "--base-url", server.url, "--json"))
    assert (server.requests, summary["outcomes"]) == ([], {"answered": 1, "no_code": 1})


def test_its_episodes_are_exported(old):
    episode = json.loads(old("episodes", "serve", "--json"))
    assert episode["task_id"] == "level1/1_Times2"
    assert [step["verdict"]["status"] for step in episode["steps"]] == ["compile_error", "correct"]


def test_synth_knows_its_own_tasks(old):
    assert "seed was 7" in old("synth", "-o", "synth", "--count", 1, "--seed", 8, status=2)


@pytest.mark.parametrize(
    ("store", "change", "command"),
    [
        ("whole/*.sqlite", "PRAGMA user_version = 1000", "build tasks --run-dir whole"),
        ("generate/*.sqlite", "UPDATE judged_runs SET format = 1000", "report generate"),
        ("serve/*.sqlite", "PRAGMA user_version = 1000", "episodes serve"),
        (
            "shards/1/*.sqlite",
            "UPDATE results SET value = json_set(value, '$.format', 1000) WHERE key = 'latest build'",
            "merge shards",
        ),
    ],
)
def test_a_later_format_is_refused(old, folder, store, change, command):
    query(next(folder.glob(store)), change)
    assert "upgrade Kettlecorn" in old(*command.split(), status=2)
