"""What a candidate or a file's name says cannot steer the terminal."""

import json

from serve.serving import RELU

CONTROLS = "\x9b2J \u202e \x1b[H"


def test_a_candidates_message_stays_text(kettlecorn, tmp_path):
    (tmp_path / "task.py").write_text(RELU)
    (tmp_path / "answer.py").write_text(f"raise ValueError({CONTROLS!a})")
    shown = kettlecorn("judge", "task.py", "answer.py", "--device", "cpu", cwd=tmp_path).stdout
    assert r"ValueError: \u009b2J \u202e" in shown and shown.replace("\n", "").isprintable()


def test_names_and_errors_stay_text_and_json_keeps_its_value(kettlecorn, tmp_path):
    (tmp_path / f"{CONTROLS}.py").write_text(RELU)
    text, as_json = (kettlecorn("tasks", tmp_path, "--no-check", *flags).stdout for flags in ([], ["--json"]))
    error = kettlecorn("tasks", tmp_path / CONTROLS).stderr
    assert all(r"\u009b2J \u202e" in one and one.replace("\n", "").isprintable() for one in (text, as_json, error))
    assert json.loads(as_json)["task_id"] == CONTROLS
