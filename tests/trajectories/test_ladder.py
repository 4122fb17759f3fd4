"""`trajectories --kind optimise`."""

import re

import pyarrow.parquet
import pytest

from llm.samples import read_lines
from trajectories.lessons import LARGE, SMALL, summary_of, trajectories_in


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """A ladder is written anew from a row's task, so the row's own code does not matter."""
    rows = [
        {"python_code": task, "entry_point": "Model", "triton_code": "class ModelNew: ...", "generator": "writer"}
        for task in (LARGE, SMALL["softmax"])
    ]
    file = tmp_path_factory.mktemp("rows") / "rows.parquet"
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file)
    return file


@pytest.fixture(scope="module")
def counted(succeed, dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ladder")
    succeed("trajectories", dataset, "--kind", "optimise", "--device", "cpu", "--run-dir", folder)
    return folder


def test_with_no_gpu_a_step_lowers_a_count_and_has_no_time(counted):
    [ladder] = trajectories_in(counted)
    turns = ladder["turns"]
    assert summary_of(counted)["dropped"] == {"no_gain": 1}, "the small task is all launch"
    assert [turn.get("technique") for turn in turns] == [None, "tensor_cores", "tiling", "fusion"]
    assert {turn["verdict"]["status"] for turn in turns} == {"correct"}
    assert not re.search(r"\bms\b|times the", "".join(turn["feedback"] + turn["reply"] for turn in turns))
    # 8192 by 512 by 512, in tiles of 32 by 32: each of three kernels stores 16 MiB, and the last two load 48.
    assert "3 launches with 69632 programs, which load about 560.5 MiB and store about 48 MiB" in turns[0]["feedback"]
    assert "4.295 GFLOP, 0% of that on" in turns[0]["feedback"] and "4.295 GFLOP, 100%" in turns[1]["feedback"]
    assert ['"ieee"' in turn["code"] for turn in turns] == [True, False, False, False]
    assert turns[2]["reply"].startswith("The programs load 560.5 MiB")
    assert "`linear`, `gelu` and `add` in one pass" in turns[3]["reply"]
    assert [turn["code"].count("@triton.jit") for turn in turns] == [3, 3, 3, 1]


def test_the_plain_answer_is_not_learned_and_the_last_is_preferred(succeed, counted, tmp_path):
    succeed("export", counted, "--format", "turns", "-o", tmp_path / "turns")
    [row] = read_lines(tmp_path / "turns")
    assert [message["weight"] for message in row["messages"][1::2]] == [0, 1, 1, 1]
    succeed("export", counted, "--format", "preference", "-o", tmp_path / "pairs")
    succeed("export", counted, "-o", tmp_path / "sft")
    [last] = read_lines(tmp_path / "sft")
    pairs = read_lines(tmp_path / "pairs")
    assert row["messages"][-1]["content"].endswith(last["messages"][1]["content"])
    assert [(one["prompt"] + one["chosen"], one["chosen_for"]) for one in pairs] == [(last["messages"], "counts")] * 3


@pytest.mark.gpu
def test_on_a_gpu_each_step_is_measured_to_be_faster(succeed, dataset, tmp_path):
    succeed("trajectories", dataset, "--kind", "optimise", "--limit", 1, "--device", "cuda", "--run-dir", tmp_path)
    [ladder] = trajectories_in(tmp_path)
    times = [turn["verdict"]["timing"]["candidate_ms"] for turn in ladder["turns"]]
    assert len(times) > 1 and times == sorted(times, reverse=True)
    assert f"takes {times[0]:.3g} ms" in ladder["turns"][0]["feedback"]
    assert summary_of(tmp_path)["median_gain"] > 1
