"""Answers are scored under the settings that their prompts stated."""

from judge.ranks.sources import SQUARES
from llm.llm_server import LlmServer, chat
from llm.samples import read_lines
from serve.serving import IN_TORCH, RELU


def generate(kettlecorn, folder, task, *flags):
    (folder / "1_task.py").write_text(task)
    with LlmServer([chat(IN_TORCH)]) as server:
        model = ["--model", "m", "--base-url", server.url]
        return kettlecorn("generate", "--tasks", "1_task.py", "--run-dir", "run", *model, *flags, cwd=folder)


def test_eval_takes_the_rules_of_generate_unless_it_is_given_others(kettlecorn, tmp_path):
    assert generate(kettlecorn, tmp_path, RELU, "--rules", "none").returncode == 0
    (tmp_path / "run" / "generate_summary.json").unlink()  # as if it had been interrupted
    for flags, status in ([], "correct"), (["--rules", "mixed"], "rejected"):
        result = kettlecorn("eval", "--tasks", "1_task.py", "--run-dir", "run", "--device", "cpu", *flags, cwd=tmp_path)
        assert ("judging with --rules none" in result.stderr) == (not flags), result.stderr
        assert [verdict["status"] for verdict in read_lines(tmp_path / "run" / "eval_verdicts.jsonl")] == [status]


def test_a_folder_has_one_number_of_ranks_and_one_shape(kettlecorn, tmp_path):
    assert generate(kettlecorn, tmp_path, SQUARES).returncode == 0
    for flags in (["--ranks", 4], ["--shape", "8,8"]):
        assert f"another {flags[0]} " in generate(kettlecorn, tmp_path, SQUARES, *flags).stderr
