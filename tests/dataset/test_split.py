"""A task is on one side of the split, in whichever form a command meets it."""

import hashlib
import json
from pathlib import Path

import pyarrow.parquet
import pytest

from export.test_export import pair, write_dataset
from llm.llm_server import LlmServer, chat
from llm.samples import read_lines

BUILT = Path(__file__).parents[1] / "store/version_1/whole/datasets/dataset.parquet"


def held_out(kettlecorn, tasks, percent):
    result = kettlecorn("tasks", tasks, "--no-check", "--json", "--eval-percent", percent)
    assert result.returncode == 0, result.stderr
    return [line["problem_id"] for line in map(json.loads, result.stdout.splitlines()) if line["split"] == "eval"]


def test_a_file_goes_by_the_id_that_build_gave_its_row(kettlecorn, tmp_path):
    [row] = [row for row in pyarrow.parquet.read_table(BUILT).to_pylist() if row["synthetic"]]
    (tmp_path / "7_moved.py").write_text(row["python_code"])
    place = int(hashlib.sha1(row["id"].encode()).hexdigest(), 16) % 100
    assert held_out(kettlecorn, tmp_path, place) == [] and held_out(kettlecorn, tmp_path, place + 1) == [7]
    assert row["uuid"] not in held_out(kettlecorn, BUILT, place)
    assert row["uuid"] in held_out(kettlecorn, BUILT, place + 1)


@pytest.mark.parametrize("name", ["tasks", "level2"])
def test_files_their_rows_and_their_export_have_the_same_sides(kettlecorn, tmp_path, name):
    folder, exported = tmp_path / name, tmp_path / "exported"
    folder.mkdir()
    task, answer = pair("Plain")
    rows = []
    for number in range(30):
        (folder / f"{number}_Plain.py").write_text(source := f"# {number}\n{task}")
        rows.append(
            {"uuid": number, "entry_point": "Plain", "python_code": source, "triton_code": answer, "synthetic": True}
            | {"repo_name": name, "source_path": f"{number}_Plain.py", "verified_on": "cpu", "precision": "fp32"}
        )
    dataset = write_dataset(tmp_path / "dataset.parquet", rows)
    kettlecorn("export", dataset, "--split", "eval", "--eval-percent", 50, "-o", tmp_path / "eval")
    kettlecorn("export", dataset, "--format", "tasks", "-o", exported)
    held = held_out(kettlecorn, folder, 50)
    assert 5 < len(held) < 25 and held == [record["problem_id"] for record in read_lines(tmp_path / "eval")]
    assert held == held_out(kettlecorn, dataset, 50) == held_out(kettlecorn, exported, 50)
    # As if the exported folder were built in its turn: each row has a new text and a new id.
    for row in rows:
        source = (exported / row["source_path"]).read_text()
        row |= {"id": hashlib.md5(source.encode()).hexdigest(), "python_code": source, "repo_name": "exported"}
    assert held == held_out(kettlecorn, write_dataset(tmp_path / "again.parquet", rows), 50)


def test_answers_are_exported_on_the_side_that_they_were_asked_for(kettlecorn, tmp_path):
    tasks, run = tmp_path / "tasks", tmp_path / "run"
    tasks.mkdir()
    task, answer = pair("Plain")
    for number in range(16):
        (tasks / f"{number}_Plain.py").write_text(f"# {number}\n{task}")
    share = ["--eval-percent", 50]
    with LlmServer(lambda request: chat(answer.replace("PlainNew", "ModelNew"))) as server:
        model = ["--model", "m", "--base-url", server.url]
        kettlecorn("generate", "--tasks", tasks, "--run-dir", run, "--split", "eval", *share, *model)
    assert not any("splits this task" in str(request.body) for request in server.requests)
    result = kettlecorn("export", run, "--split", "train", *share, "--json", "-o", tmp_path / "train")
    assert json.loads(result.stdout)["dropped"] == {"other_split": len(held_out(kettlecorn, tasks, 50))}
