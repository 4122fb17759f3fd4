"""One run of `generate --turns`, then `eval` and `export --best` on it."""

import contextlib
import json
import shutil
import sqlite3
from types import SimpleNamespace

import pytest

from llm.llm_server import LlmServer, chat
from llm.samples import TASK, answer, fenced, kernel_file, read_lines, trajectory, write_tasks

CUT_OFF = chat(answer(3)[:200], "length")
# For each task's factor, the replies in each sample's turns.
PLAYS = {
    2: [
        [chat(fenced(answer(5) + "print('```\\nfive')\n")), chat(fenced(answer(2)), reasoning="As you say, twice.")],
        [chat(answer("2.0 * 1"), reasoning="Double.")],
    ],
    3: [[CUT_OFF, CUT_OFF], [chat(answer(5)), CUT_OFF]],
}


@pytest.fixture(scope="module")
def played(kettlecorn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("turns")
    tasks, run = write_tasks(folder / "tasks", *PLAYS), folder / "run"
    seeds = {factor: [] for factor in PLAYS}

    def script(request):
        messages = request.body["messages"]
        factor = 2 if "x * 2" in messages[0]["content"] else 3
        if request.body["seed"] not in seeds[factor]:
            seeds[factor].append(request.body["seed"])
        return PLAYS[factor][seeds[factor].index(request.body["seed"])][len(messages) // 2]

    common = ["--tasks", tasks, "--run-dir", run, "--device", "cpu", "--seed", 0, "-j", 1]
    with LlmServer(script) as server:
        # One sample at a time, so that each gets its own play; the last command has nothing left to ask.
        for samples in (1, 2, 2):
            flags = ["--model", "m", "--base-url", server.url, "--turns", 2, "-k", samples]
            result = kettlecorn("generate", *common, *flags)
            assert result.returncode == 0, result.stderr
    shutil.copytree(run, folder / "before_eval")
    scored = kettlecorn("eval", *common)
    return SimpleNamespace(folder=folder, run=run, common=common, requests=server.requests, scored=scored)


def test_the_model_hears_the_verdict_and_the_trajectory_is_whole(played):
    assert len(played.requests) == 7
    record = trajectory(played.run, 1)
    first, second = record["turns"]
    assert [turn["verdict"]["status"] for turn in (first, second)] == ["wrong", "correct"]
    assert first["verdict"]["message"] in first["feedback"]
    assert "It printed:\n\n    ```\n    five\n" in first["feedback"]
    conversation = [record["prompt"], first["reply"], first["feedback"]]
    assert conversation in [[message["content"] for message in r.body["messages"]] for r in played.requests]
    assert kernel_file(played.run, 1).read_text() == answer(2)


def test_a_cut_off_turn_is_told_so_and_replaces_no_answer(played):
    assert "cut off" in trajectory(played.run, 2)["turns"][0]["feedback"]
    assert not kernel_file(played.run, 2).exists()
    assert kernel_file(played.run, 2, 1).read_text() == answer(5)


def test_eval_says_what_was_cut_off(played):
    verdicts = read_lines(played.run / "eval_verdicts.jsonl")
    assert [verdict["reason"] for verdict in verdicts] == ["passed", "passed", "cut_off", "values"]
    assert "1 cut_off" in played.scored.stdout
    assert json.loads((played.run / "eval_summary.json").read_text())["samples_without_code"] == {"cut_off": 1}


@pytest.mark.parametrize("run", ["run", "before_eval"])
def test_the_best_answers_are_exported_with_a_first_turns_reasoning(kettlecorn, played, tmp_path, run):
    result = kettlecorn("export", played.folder / run, "--best", 5, "--reasoning", "-o", tmp_path / "sft", "--json")
    assert json.loads(result.stdout)["dropped"] == {"not_correct": 2}
    first, second = ([message["content"] for message in row["messages"]] for row in read_lines(tmp_path / "sft"))
    assert first == [trajectory(played.run, 1)["prompt"], f"```python\n{answer(2)}```"]
    assert second[1] == f"<think>\nDouble.\n</think>\n\n```python\n{answer('2.0 * 1')}```"
    assert {row["model"] for row in read_lines(tmp_path / "sft")} == {"m"}


@pytest.mark.parametrize(("name", "command"), [("run", "eval"), ("before_eval", "generate")])
def test_an_interrupted_run_is_exported_only_when_asked(kettlecorn, played, tmp_path, name, command):
    run = shutil.copytree(played.folder / name, tmp_path / "run")
    kettlecorn("export", run, "--best", 5, "-o", tmp_path / "sft")
    good = (tmp_path / "sft").read_text()
    (run / "generate_summary.json").unlink()
    (run / "trajectories/level_1_problem_1_sample_1.json").unlink()
    if command == "eval":
        with contextlib.closing(sqlite3.connect(run / "kettlecorn.sqlite")) as store:
            store.executescript("UPDATE judged_runs SET finished = 0; DELETE FROM eval_answers WHERE number > 0")
    result = kettlecorn("export", run, "--best", 5, "-o", tmp_path / "sft")
    assert result.returncode == 2 and f"the {command} in {run} has not finished" in result.stderr
    assert (tmp_path / "sft").read_text() == good
    kettlecorn("export", run, "--best", 5, "-o", tmp_path / "sft", "--partial")
    assert (len(good.splitlines()), len(read_lines(tmp_path / "sft"))) == (2, 1)


def test_the_fastest_answer_is_the_best(kettlecorn, played, tmp_path):
    run = shutil.copytree(played.folder / "before_eval", tmp_path / "run")
    for sample, speedup in enumerate([1.5, 2.5]):
        record = trajectory(run, 1, sample)
        record["turns"][-1]["verdict"]["speedup"] = speedup
        (run / f"trajectories/level_1_problem_1_sample_{sample}.json").write_text(json.dumps(record))
    kettlecorn("export", run, "--best", 1, "--style", "completion", "--bare", "-o", tmp_path / "sft")
    assert [(row["completion"], row["speedup"]) for row in read_lines(tmp_path / "sft")] == [(answer("2.0 * 1"), 2.5)]


@pytest.mark.parametrize("kept_in", ["store", "trajectory"])
def test_a_judge_that_says_otherwise_buys_no_reply_again(kettlecorn, played, tmp_path, kept_in):
    run = shutil.copytree(played.folder / "before_eval", tmp_path / "run")
    told = trajectory(run, 1)["turns"][0]["feedback"]
    with contextlib.closing(sqlite3.connect(run / "kettlecorn.sqlite")) as store, store:
        store.execute("""UPDATE results SET value = replace(value, '"message":"', '"message":"Otherwise: ')""")
        if kept_in == "trajectory":
            assert store.execute("DELETE FROM results WHERE value = ?", [told]).rowcount == 1
    if kept_in == "store":
        shutil.rmtree(run / "trajectories")
        for kernel in run.glob("*.py"):
            kernel.unlink()
    flags = ["--tasks", played.folder / "tasks", "--problems", 1, "--run-dir", run, "--seed", 0, "--turns", 2]
    with LlmServer([CUT_OFF]) as server:
        result = kettlecorn("generate", *flags, "--model", "m", "--base-url", server.url, "--device", "cpu")
    assert (result.returncode, server.requests) == (0, []), result.stderr
    first, second = trajectory(run, 1)["turns"]
    assert first["verdict"]["message"].startswith("Otherwise")
    assert (first["feedback"], second["code"]) == (told, answer(2))


def test_fewer_turns_do_not_undo_the_later_ones(kettlecorn, played):
    with LlmServer([CUT_OFF]) as server:
        result = kettlecorn("generate", *played.common, "--model", "m", "--base-url", server.url)
    assert result.returncode == 2 and "--turns 2" in result.stderr
    assert kernel_file(played.run, 1).read_text() == answer(2)


def test_an_answer_is_exported_only_with_the_task_that_it_was_judged_against(kettlecorn, played, tmp_path):
    run = shutil.copytree(played.run, tmp_path / "run")
    shutil.rmtree(run / "trajectories")
    for kernel in run.glob("*.py"):
        kernel.unlink()
    edited = write_tasks(tmp_path / "tasks", 7)
    with LlmServer([chat(answer(7))]) as server:
        flags = ["--tasks", edited, "--run-dir", run, "--seed", 0, "--model", "m", "--base-url", server.url]
        assert kettlecorn("generate", *flags).returncode == 0
    result = kettlecorn("export", run, "-o", tmp_path / "sft", "--json")
    [row] = read_lines(tmp_path / "sft")
    assert TASK.format(2) in row["messages"][0]["content"] and answer(2) in row["messages"][1]["content"]
    assert json.loads(result.stdout)["dropped"]["task_changed"] == 1


def test_a_run_of_raw_completions_is_exported_as_such(kettlecorn, played, tmp_path):
    run = shutil.copytree(played.folder / "before_eval", tmp_path / "run")
    for file in run.glob("trajectories/*"):
        file.write_text(file.read_text().replace('"api": "chat"', '"api": "completions"'))
    kettlecorn("export", run, "-o", tmp_path / "sft")
    assert [row["prompt"] for row in read_lines(tmp_path / "sft")] == [trajectory(run, 1)["prompt"]]


@pytest.mark.parametrize("run", ["run", "before_eval"])
def test_a_models_turns_and_preferences_are_exported(kettlecorn, played, tmp_path, run):
    flags = ["--format", "turns", "--reasoning", "-o", tmp_path / "turns", "--json"]
    assert json.loads(kettlecorn("export", played.folder / run, *flags).stdout)["dropped"] == {"not_correct": 2}
    mended, at_once = (row["messages"][1::2] for row in read_lines(tmp_path / "turns"))
    assert [[turn["weight"] for turn in turns] for turns in (mended, at_once)] == [[0, 1], [1]]
    assert mended[1]["content"] == f"<think>\nAs you say, twice.\n</think>\n\n{fenced(answer(2))}"

    kettlecorn("export", played.folder / run, "--format", "preference", "--bare", "-o", tmp_path / "pairs")
    [row] = read_lines(tmp_path / "pairs")
    assert row["prompt"] == [{"role": "user", "content": trajectory(played.run, 1)["prompt"]}]
    assert row["chosen"][0]["content"] == answer(2) and row["rejected"][0]["content"].startswith(answer(5))


def test_faster_is_preferred_only_beyond_the_noise(kettlecorn, played, tmp_path):
    run = shutil.copytree(played.folder / "before_eval", tmp_path / "run")
    for faster, expected in [(1.52, ["correctness"]), (2.5, ["speed", "correctness"])]:
        for sample, speedup in enumerate([1.5, faster]):
            record = trajectory(run, 1, sample)
            record["turns"][-1]["verdict"]["speedup"] = speedup
            (run / f"trajectories/level_1_problem_1_sample_{sample}.json").write_text(json.dumps(record))
        kettlecorn("export", run, "--format", "preference", "-o", tmp_path / "pairs")
        rows = read_lines(tmp_path / "pairs")
        assert [(row["chosen_for"], row["speedup"]) for row in rows] == [(reason, faster) for reason in expected]


def test_a_turn_is_learned_only_if_it_beats_every_earlier_one(kettlecorn, played, tmp_path):
    run = shutil.copytree(played.folder / "before_eval", tmp_path / "run")
    record = trajectory(run, 1)
    right = record["turns"][-1]
    results = [(False, 2.0), (True, 1.0), (False, 1.1), (True, 1.02), (True, 1.5)]
    record["turns"] = [right | {"verdict": right["verdict"] | {"pure": pure, "speedup": x}} for pure, x in results]
    (run / "trajectories/level_1_problem_1_sample_0.json").write_text(json.dumps(record))
    kettlecorn("export", run, "--format", "turns", "-o", tmp_path / "turns")
    assert [turn["weight"] for turn in read_lines(tmp_path / "turns")[0]["messages"][1::2]] == [1, 1, 0, 0, 1]


def test_a_models_turns_are_reported(kettlecorn, played, tmp_path):
    assert "4 trajectories" in kettlecorn("report", played.folder / "before_eval", "-o", tmp_path / "a.html").stdout
    result = kettlecorn("report", played.run, "-o", tmp_path / "a.html")
    assert "4 verdicts" in result.stdout and "see --of trajectories" in result.stderr
    assert (
        "4 trajectories" in kettlecorn("report", played.run, "--of", "trajectories", "-o", tmp_path / "a.html").stdout
    )
