"""debc27c/ has each kind of run folder as that release wrote it. Never make them anew.

| `build` | Of `models`, with seed 7: two rows, a duplicate and a missing import. |
| `merge` | The same as two shards, and their merge. |
| `audit` | Of the build's dataset. |
| `eval` | Three answers to `tasks`: correct, wrong and not Python. |
| `generate` | One sample of two turns, under the built-in prompt, from a scripted server. |
| `synth`, `synth_model` | Two sampled tasks; and one that a scripted server wrote at its second try. |
| `serve` | One episode of two steps. |
"""

import json
import shutil
from pathlib import Path

import pyarrow.parquet
import pytest

from llm.llm_server import LlmServer, error
from llm.samples import answer, read_lines, trajectory

OLD = Path(__file__).with_name("debc27c")
CPU = ["--device", "cpu", "--jobs", 1]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(OLD, tmp_path / "old")


@pytest.fixture
def run(kettlecorn, folder):
    def command(*arguments):
        result = kettlecorn(*arguments, cwd=folder)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return command


def rows(build):
    return pyarrow.parquet.read_table(build / "datasets/dataset.parquet").to_pylist()


def assert_holds(new, old):
    """Later releases may add fields."""
    assert [{key: one[key] for key in old[0]} for one in new] == old


@pytest.mark.parametrize(
    ("name", "contents"),
    [("build", "4 classes, 2 rows"), ("merge", "4 classes, 2 rows"), ("eval", "3 verdicts"), ("audit", "2 verdicts")],
)
def test_report_counts_all_of_it(run, name, contents):
    assert f"({contents}," in run("report", name)


def test_show_has_each_rows_code_and_each_verdict(run):
    for row in rows(OLD / "build"):
        shown = json.loads(run("show", "build", row["uuid"], "--json", "--task", "--candidate"))
        assert (shown["task_code"], shown["candidate_code"]) == (row["python_code"], row["triton_code"])
    shown = [json.loads(line) for task in (1, 2) for line in run("show", "eval", task, "--json").splitlines()]
    assert_holds(shown, read_lines(OLD / "eval/eval_verdicts.jsonl"))


@pytest.mark.parametrize(
    ("source", "count"), [(["build"], 2), (["build", "--audit", "audit"], 2), (["eval"], 1), (["generate"], 1)]
)
def test_export_takes_every_correct_pair(run, folder, source, count):
    run("export", *source, "--keep-benchmarks", "--format", "sft", "-o", "out.jsonl")
    assert ["@triton.jit" in str(line) for line in read_lines(folder / "out.jsonl")] == [True] * count


@pytest.mark.parametrize("parts", [["merge"], ["merge/0", "merge/1", "-o", "new"], ["build", "merge", "-o", "new"]])
def test_merge_keeps_every_row(run, folder, parts):
    run("merge", *parts)
    assert_holds(rows(folder / parts[-1]), rows(OLD / "build"))


def test_a_build_that_reaches_one_class_keeps_the_rows_of_the_others(run, folder):
    summary = json.loads(run("build", "models", "--limit", 1, "--run-dir", "build", "--json", *CPU))
    assert (summary["classes"], summary["settings"]["seed"]) == (4, 7)
    new, old = (sorted(rows(top / "build"), key=lambda row: row["module_name"]) for top in (folder, OLD))
    columns = ("module_name", "repo_name", "source_path", "licenses", "pure")
    assert_holds(new, [{key: row[key] for key in columns} for row in old])
    changed = [now for now, then in zip(new, old, strict=True) if now["id"] != then["id"]]
    assert [row["module_name"] for row in changed] == ["Blend"]  # which is mined again, and gets workloads
    assert [file.name for file in (folder / "build").glob("summary*")] == ["summary.json"]


def test_an_eval_and_an_audit_of_a_part_keep_the_other_verdicts(run, folder):
    run("eval", "--tasks", "tasks", "--run-dir", "eval", "--problems", 2, *CPU)
    verdicts = read_lines(folder / "eval/eval_verdicts.jsonl")
    assert_holds(verdicts[:2], read_lines(OLD / "eval/eval_verdicts.jsonl")[:2])
    assert [verdict["status"] for verdict in verdicts] == ["correct", "wrong", "compile_error"]
    assert not (folder / "eval/eval_results.json").exists()  # KernelBench's scripts would divide by its runtime of -1
    untimed = "eval/eval_results.json", "eval/eval_results.kettlecorn.json"
    assert json.loads((OLD / untimed[0]).read_text())["1"] == json.loads((folder / untimed[1]).read_text())["1"]
    run("audit", "build/datasets/dataset.parquet", "--run-dir", "audit", "--uuid", 0, *CPU)
    verdicts = read_lines(folder / "audit/audit.jsonl")
    assert_holds(verdicts[1:], read_lines(OLD / "audit/audit.jsonl")[1:])
    assert [verdict["status"] for verdict in verdicts] == ["correct", "correct"]


def test_generate_pays_for_no_turn_again(run, folder):
    flags = ["--tasks", "tasks", "--problems", 1, "--turns", 2, "--run-dir", "generate", "--model", "m", *CPU]
    with LlmServer([error(401)]) as server:
        run("generate", *flags, "--base-url", server.url)
    assert server.requests == []
    new, old = trajectory(folder / "generate", 1), trajectory(OLD / "generate", 1)
    assert new["prompt"] == old["prompt"]
    assert_holds(new["turns"], [{key: t[key] for key in ("reply", "reasoning", "feedback")} for t in old["turns"]])
    assert (folder / "generate/level_1_problem_1_sample_0_kernel.py").read_text() == answer(2)


def test_synth_goes_on_and_pays_for_no_reply_again(run, folder):
    flags = ["--count", 1, "--model", "m", "--only", "linear,tanh", "--core-ops", 1, "--supporting-ops", 1]
    with LlmServer([error(401)]) as server:
        run("synth", "-o", "synth_model", *flags, "--base-url", server.url)
    assert server.requests == []
    run("synth", "-o", "synth", "--count", 3, "--seed", 7)
    assert len(list(folder.glob("synth*/*.py"))) == 4
    for task in OLD.glob("synth*/*.py"):
        assert (folder / task.relative_to(OLD)).read_text() == task.read_text()


def test_episodes_replace_no_other_file(kettlecorn, run, folder):
    for _ in range(2):
        run("episodes", "serve", "-o", "episodes.jsonl")
    for name in ("audit/audit.jsonl", "build/datasets/dataset.parquet"):
        assert kettlecorn("episodes", "serve", "-o", name, cwd=folder).returncode == 2
        assert (folder / name).read_bytes() == (OLD / name).read_bytes()


def test_an_episode_has_its_answers_verdicts_and_rewards(run):
    steps = json.loads(run("episodes", "serve", "--json"))["steps"]
    assert [(step["code"], step["verdict"]["status"], step["reward"]) for step in steps] == [
        (answer(5), "wrong", 0),
        (answer(2), "correct", 0.3),
    ]
