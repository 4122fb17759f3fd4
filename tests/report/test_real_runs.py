"""`report` and `show` on one real build, and on an eval and an audit of its row, all in one run folder."""

import json
import shutil
from types import SimpleNamespace

import pyarrow.parquet
import pytest

MODELS = """import not_installed_anywhere
from torch import nn


class Double(nn.Module):
    def forward(self, x):
        return x * 2 + x.sin()


class Needy(nn.Module):
    def forward(self, x):
        return not_installed_anywhere.f(x)
"""


@pytest.fixture(scope="module")
def run(kettlecorn, tmp_path_factory):
    root = tmp_path_factory.mktemp("real")
    folder = root / "run"

    def succeed(*arguments):
        result = kettlecorn(*arguments, "--run-dir", folder, "--device", "cpu", "--no-shrink", "--jobs", "1", cwd=root)
        assert result.returncode == 0, result.stderr

    for source in ("first", "second"):
        (root / source).mkdir()
        (root / source / "models.py").write_text(MODELS)
    succeed("build", "first", "second", "missing")
    dataset = folder / "datasets/dataset.parquet"
    [row] = pyarrow.parquet.read_table(dataset).to_pylist()
    (root / "answers.jsonl").write_text(json.dumps({"uuid": 0, "reply": [row["triton_code"], "x = 1\ndef (:\n"]}))
    succeed("eval", "--tasks", dataset, "--answers", "answers.jsonl", "--field", "reply")
    succeed("audit", dataset)
    return SimpleNamespace(folder=folder, row=row)


def test_show_agrees_with_the_dataset(kettlecorn, run):
    result = kettlecorn("show", run.folder, "Double", "--json", "--task", "--candidate")
    kept, duplicate = map(json.loads, result.stdout.splitlines())
    for field in ("uuid", "id", "repo_name", "source_path", "ops", "pure", "dynamic", "verified_on", "max_error"):
        assert kept[field] == run.row[field]
    assert (kept["task_code"], kept["candidate_code"]) == (run.row["python_code"], run.row["triton_code"])
    assert (duplicate["reason"], duplicate["kept"]["uuid"], duplicate["finished"]) == ("duplicate", 0, True)
    assert "also holds an eval: see --of eval" in result.stderr


def test_a_build_that_stopped_before_its_files_has_not_finished(kettlecorn, run, tmp_path):
    """The summary of the build before it has the same counts."""
    folder = shutil.copytree(run.folder, tmp_path / "run")
    shutil.rmtree(folder / "datasets")
    (folder / "datasets").write_text("in the way")
    flags = ["--run-dir", folder, "--device", "cpu", "--no-shrink", "--jobs", "1"]
    assert kettlecorn("build", "first", "second", "missing", *flags, cwd=run.folder.parent).returncode == 3
    assert "has not finished" in kettlecorn("show", folder, "Double").stdout


def test_show_tells_of_an_eval_and_an_audit(kettlecorn, run):
    shown = kettlecorn("show", run.folder, "0", "--of", "eval", "--json").stdout.splitlines()
    written = (run.folder / "eval_verdicts.jsonl").read_text().splitlines()
    assert [json.loads(line) for line in shown] == [json.loads(line) | {"finished": True} for line in written]
    assert (
        kettlecorn("show", run.folder, run.row["entry_point"], "--of", "audit", "--candidate").stdout
        == run.row["triton_code"]
    )


def test_the_page_of_a_build(open_report, run):
    page = open_report(run.folder)
    summary = json.loads((run.folder / "summary.json").read_text())
    counts = [str(summary[step]) for step in ("classes", "runnable", "verified", "rows")]
    assert page.texts(".funnel .count:not(.note)") == counts == ["4", "2", "2", "1"]
    assert page.texts(".notice") == []
    assert page.card("Packages that are not installed") == ["not_installed_anywhere 2 50.0%"]
    assert page.card("What could not be read", "strong") == ["missing"]
    page.follow("1 lost in filtering")
    page.follow("See the row that was kept")
    page.expect("#top [aria-current=page]", ["Pairs 1"])
    assert run.row["generator"] in page.texts(".facts dd")
    page.expect(".code", [run.row["python_code"], run.row["triton_code"]])


def test_the_page_of_an_eval(open_report, run):
    page = open_report(run.folder, "", "--of", "eval")
    assert page.card("pass@k", "tbody tr") == ["1 50.0% 1", "2 100.0% 1"]
    assert "Nothing was timed" in page.card("fast_p", "p")[0]
    page.follow("compile_error")
    page.expect(".marked", ["def (:\n"])
    assert "SyntaxError" in page.find(".detail .message").text


def test_the_page_of_an_audit(open_report, run):
    page = open_report(run.folder, "", "--of", "audit")
    assert page.card("Verdicts") == ["correct 1 100.0%"]
    page.follow("Verdicts")
    page.expect(".code", [run.row["python_code"], run.row["triton_code"]])
