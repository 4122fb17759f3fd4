"""`trajectories --kind repair`, and what `eval`, `merge`, `export` and `report` make of its folder."""

import json
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import pyarrow.parquet
import pytest

from llm.samples import read_lines
from trajectories.lessons import SMALL, summary_of, trajectories_in

FLAGS = ["--kind", "repair", "--device", "cpu"]


@pytest.fixture(scope="module")
def made(succeed, build, tmp_path_factory):
    built, rows = build(SMALL)
    assert len(rows) == len(SMALL)
    folder = tmp_path_factory.mktemp("repair") / "run"
    succeed("trajectories", built, *FLAGS, "-k", 60, "--run-dir", folder)
    return SimpleNamespace(built=built, rows=rows, folder=folder, all=trajectories_in(folder))


@pytest.fixture(scope="module")
def few(succeed, made, tmp_path_factory):
    """Two trajectories for each pair."""
    folder = tmp_path_factory.mktemp("few") / "run"
    folder.mkdir()
    shutil.copy(made.folder / "kettlecorn.sqlite", folder)
    succeed("trajectories", made.built, *FLAGS, "-k", 2, "--run-dir", folder)
    return folder


def test_the_documented_kinds_are_those_that_are_taught(made):
    page = (Path(__file__).parents[2] / "docs/trajectories.md").read_text()
    documented = set(re.findall(r"`(\w+)`", page.partition("| Group |")[2].partition("\n\n")[0]))
    taught = {kind for one in made.all for kind in one["turns"][0]["mistakes"]}
    # The first is for 16-bit pairs, and the second for backward passes.
    assert taught == documented - {"missing_upcast", "sums_not_cleared"}


def test_each_faulty_turn_has_the_judges_feedback_and_the_last_is_the_pair(made):
    assert {len(one["turns"]) for one in made.all} == {2, 3}
    for one in made.all:
        *faulty, last = one["turns"]
        assert (last["verdict"]["status"], last["feedback"]) == ("correct", "")
        assert last["code"] == made.rows[one["problem_id"]]["triton_code"]
        assert [len(turn["mistakes"]) for turn in faulty] == list(range(len(faulty), 0, -1))
        for turn in faulty:
            assert turn["verdict"]["status"] != "correct" and turn["verdict"]["message"] in turn["feedback"]
        assert [turn["reply"].startswith("```") for turn in one["turns"]] == [True] + [False] * len(faulty)


def test_a_diagnosis_names_what_its_turn_mends(made):
    for one in made.all:
        for before, after in zip(one["turns"], one["turns"][1:], strict=False):
            diagnosis = after["reply"].partition("\n\n```")[0]
            [kind] = set(before["mistakes"]) - set(after.get("mistakes", []))
            both = " ".join((before["code"] + after["code"]).split())
            named = [name for name in re.findall(r"`([^`]+)`", diagnosis) if name.isidentifier()]
            assert len(diagnosis) < 400 and all(name in both for name in named), (kind, diagnosis)


def test_a_row_length_is_named_only_where_it_counts_elements(made):
    for one in made.all:
        first, last = one["turns"][0], one["turns"][-1]
        if first["mistakes"] == ["wrong_row_length"]:
            [line] = set(last["code"].splitlines()) - set(first["code"].splitlines())
            index, length = re.search(r"multiplied `(\w+)`.*Each is `(\w+)`", last["reply"]).groups()
            assert not re.search(rf"\({index} \* {length} \+ \w+\) \*", line)


def test_a_mistake_that_passes_is_counted_and_kept_aside(made):
    attempts = summary_of(made.folder)["attempts"]
    passed = sorted(made.folder.glob("dropped/passed/*.py"))
    assert 0 < len(passed) == sum(counts.get("passed", 0) for counts in attempts.values())
    assert not {file.read_text().rpartition("\n# ")[0] for file in passed} & {t["turns"][0]["code"] for t in made.all}


def test_a_pair_is_taught_at_its_own_precision_and_with_its_backward_pass(succeed, build, tmp_path):
    source = SMALL["softmax"].replace("x.softmax(-1)", "F.avg_pool1d(x.exp(), 3, 2)")
    built, _ = build({"pool": source}, "--precision", "bf16", "--backward")
    succeed("trajectories", built, *FLAGS, "-k", 60, "--run-dir", tmp_path)
    made = trajectories_in(tmp_path)
    assert {"missing_upcast", "sums_not_cleared"} < {kind for one in made for kind in one["turns"][0]["mistakes"]}
    assert "bfloat16" in made[0]["prompt"] and "torch.autograd.Function" in made[0]["prompt"]
    result = succeed("eval", "--tasks", built, "--run-dir", tmp_path, "--device", "cpu")
    assert "--backward" in result.stderr
    assert {line["status"] for line in read_lines(tmp_path / "eval_verdicts.jsonl")} == {"correct"}


def files_in(folder):
    return {
        file.relative_to(folder): file.read_text() for file in folder.rglob("*.*") if file.suffix in (".py", ".json")
    }


def test_merged_shards_are_the_whole_run(succeed, made, few, tmp_path):
    for shard in range(2):
        (tmp_path / str(shard)).mkdir()
        shutil.copy(few / "kettlecorn.sqlite", tmp_path / str(shard))
        flags = ["-k", 2, "--shard-id", shard, "--num-shards", 2, "--run-dir", tmp_path / str(shard)]
        succeed("trajectories", made.built, *FLAGS, *flags)
        assert len(trajectories_in(tmp_path / str(shard))) == len(SMALL)
    succeed("merge", tmp_path / "0", tmp_path / "1", "--run-dir", tmp_path / "whole")
    assert files_in(tmp_path / "whole") == files_in(few)
    succeed("export", tmp_path / "whole", "--split", "train", "-o", tmp_path / "train")
    with pytest.raises(AssertionError, match="merge any shards"):
        succeed("export", tmp_path / "0", "--split", "train", "-o", tmp_path / "train")


def test_a_folder_takes_one_kind_of_one_dataset(kettlecorn, made, few, tmp_path):
    before = files_in(few)
    result = kettlecorn("trajectories", made.built, "--kind", "optimise", "--run-dir", few)
    assert result.returncode == 2 and "another --kind" in result.stderr
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([made.rows[1] | {"uuid": 0}]), tmp_path / "other.parquet")
    result = kettlecorn("trajectories", tmp_path / "other.parquet", *FLAGS, "--run-dir", few)
    assert result.returncode == 2 and "problem 0 is" in result.stderr
    result = kettlecorn("trajectories", made.built, *FLAGS, "--tolerance", 0.1, "--run-dir", few)
    assert result.returncode == 2 and "another --tolerance" in result.stderr
    assert files_in(few) == before


def test_rows_that_cannot_teach_are_counted(kettlecorn, made, tmp_path):
    changes = [{"generator": "inductor"}, {"triton_code": "def ("}, {"triton_code": made.rows[0]["triton_code"]}]
    rows = [row | change for row, change in zip(made.rows, changes, strict=False)]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "rows.parquet")
    result = kettlecorn("trajectories", tmp_path / "rows.parquet", *FLAGS, "--run-dir", tmp_path / "run", "--json")
    assert result.returncode == 2 and "no row gave a trajectory" in result.stderr
    assert json.loads(result.stdout)["dropped"] == {"not_written": 1, "malformed": 1, "not_correct": 1}


def test_turns_keep_the_loss_off_the_faulty_ones(succeed, few, tmp_path):
    succeed("export", few, "--format", "turns", "-o", tmp_path / "all")
    succeed("export", few, "--format", "turns", "--style", "completion", "-o", tmp_path / "last")
    records = zip(trajectories_in(few), read_lines(tmp_path / "all"), read_lines(tmp_path / "last"), strict=True)
    for one, whole, parted in records:
        said = [one["prompt"], *(text for turn in one["turns"] for text in (turn["reply"], turn["feedback"]))][:-1]
        assert [message["content"] for message in whole["messages"]] == said
        assert [message["weight"] for message in whole["messages"][1::2]] == [0] * (len(one["turns"]) - 1) + [1]
        assert [message["content"] for message in parted["prompt"] + parted["completion"]] == said
        assert len(parted["completion"]) == 1 and whole["source_path"] == one["origin"]["source_path"]


def test_right_is_preferred_to_wrong(succeed, few, tmp_path):
    succeed("export", few, "--format", "preference", "--style", "completion", "--bare", "-o", tmp_path / "out")
    expected = {
        (one["prompt"], one["turns"][-1]["code"], turn["code"], "correctness")
        for one in trajectories_in(few)
        for turn in one["turns"][:-1]
    }
    rows = read_lines(tmp_path / "out")
    assert sorted((row["prompt"], row["chosen"], row["rejected"], row["chosen_for"]) for row in rows) == sorted(
        expected
    )


@pytest.mark.parametrize("kind", ["turns", "preference"])
def test_the_split_and_the_licences_are_the_datasets(kettlecorn, succeed, made, few, tmp_path, kind):
    def held_out(source, *flags):
        succeed("export", source, "--split", "eval", "--eval-percent", 50, "-o", tmp_path / "out", *flags)
        return {row["task_id"] for row in read_lines(tmp_path / "out")}

    assert 0 < len(held_out(made.built)) < len(SMALL)
    assert held_out(few, "--format", kind) == held_out(made.built)
    result = kettlecorn("export", few, "--format", kind, "--permissive", "-o", tmp_path / "none")
    assert result.returncode == 2 and " license" in result.stderr
    result = kettlecorn("export", made.built, "--format", kind, "-o", tmp_path / "none")
    assert result.returncode == 2 and "run `trajectories`" in result.stderr


def test_a_task_like_a_held_out_row_is_left_out_though_that_row_has_no_trajectory(succeed, made, tmp_path):
    copies = [made.rows[0] | {"uuid": i, "id": f"{i:032x}"} for i in range(12)]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(copies), tmp_path / "rows.parquet")
    split = ["--eval-percent", 50, "-o", tmp_path / "out", "--json"]
    succeed("export", tmp_path / "rows.parquet", "--split", "eval", *split)
    uuid = min(set(range(12)) - {row["problem_id"] for row in read_lines(tmp_path / "out")})
    succeed("trajectories", tmp_path / "rows.parquet", *FLAGS, "--uuid", uuid, "--run-dir", tmp_path / "run")
    with pytest.raises(AssertionError, match="1 like_held_out"):
        succeed("export", tmp_path / "run", "--format", "turns", "--split", "train", *split)


def test_a_written_pairs_reasoning_is_its_plan(succeed, made, tmp_path):
    succeed("export", made.built, "--reasoning", "-o", tmp_path / "out")
    for row, record in zip(made.rows, read_lines(tmp_path / "out"), strict=True):
        assert record["messages"][1]["content"].startswith(f"<think>\n{row['plan']}\n</think>\n\n```python\n")
        assert f"def {re.search(r'In `(.+?)`', row['plan'])[1]}(" in row["triton_code"]
    assert any("running softmax" in row["plan"] for row in made.rows)


def test_the_page_shows_a_trajectory_as_diffs(open_report, made):
    page = open_report(made.folder)
    assert page.texts(".figures .value")[:2] == [str(len(made.all)), "100.0%"]
    page = open_report(made.folder, "trajectories?lesson=torch_keyword&turns=2")
    page.find(".turn .added")
    [removed], [added] = page.texts(".turn .removed"), page.texts(".turn .added")
    assert "keepdim=True" in removed and added == removed.replace("keepdim", "keep_dims")
    assert page.texts(".turn > h3") == ["Turn 1compile_errortriton_compiletorch_keyword", "Turn 2correct"]
    assert "Triton spells it `keep_dims`" in page.texts(".prose")[0] and "```" not in page.texts(".prose")[0]
    assert "unexpected keyword argument 'keepdim'" in page.texts(".turn > .message")[0]
    page = open_report(made.folder, "trajectories?q=%22Triton+spells+it%22&code=on")
    count = sum("torch_keyword" in one["turns"][0]["mistakes"] for one in made.all)
    page.expect(".found", [f"{count} of {len(made.all)} trajectories"])
