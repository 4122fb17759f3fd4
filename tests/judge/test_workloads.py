"""A task's `WORKLOADS`: what the verdict reports, and what a faulty list gives."""

import statistics
from pathlib import Path

import pytest

CASE = Path(__file__).parent / "cases/workloads"
TASK, RIGHT, ONE_LENGTH = ((CASE / f"{n}.py").read_text() for n in ("task", "accept_any_length", "refuse_one_length"))
LISTED = '[{"batch_size": 1}, {"length": 37}]'
READ_BY_MODEL = TASK.replace("keepdim=True)", "keepdim=True) * length / x.shape[1]")
LARGE = TASK.replace("batch_size = 8", "batch_size = 2**22").replace(LISTED, '[{"batch_size": 2**25 + 1}]')
FAULTY = {
    "unknown": ('[{"batch": 1}]', "`WORKLOADS[0]` replaces 'batch', which is no global"),
    "no_list": ('{"batch_size": 1}', "must be a list of dictionaries"),
    "too_many": ('[{"batch_size": n} for n in range(1, 34)]', "33 entries, and the limit is 32"),
    "fails": ('[{"length": -1}]', "(with length = -1)"),
}


@pytest.fixture(scope="module")
def verdicts(judge_batch):
    pairs = {
        "right": (TASK, RIGHT),
        "one_length": (TASK, ONE_LENGTH),
        "never_right": (TASK, RIGHT.replace("x - tl.sum", "x + tl.sum")),
        "plain": (TASK.replace(LISTED, "[]"), ONE_LENGTH),
        "copies_the_task": (TASK, TASK.replace("class Model", "class Old") + RIGHT.replace("x.shape[1])", "length)")),
        "read_by_model": (READ_BY_MODEL, RIGHT.replace("x.shape[1])", "length)") + "length = 64\n"),
        "overflows": (LARGE, RIGHT),
    }
    pairs |= {name: (TASK.replace(LISTED, listed), RIGHT) for name, (listed, _) in FAULTY.items()}
    return judge_batch(pairs, "--device", "cpu")


def outcomes(verdict):
    return [(workload["globals"], workload["status"]) for workload in verdict["workloads"]]


def test_each_workload_is_reported_after_the_task_as_written(verdicts):
    assert outcomes(verdicts["right"]) == [({}, "correct"), ({"batch_size": 1}, "correct"), ({"length": 37}, "correct")]
    assert (verdicts["plain"]["status"], verdicts["plain"]["workloads"]) == ("correct", [])


def test_one_wrong_workload_decides_and_is_named(verdicts):
    verdict = verdicts["one_length"]
    assert verdict["status"] == "wrong"
    assert [status for _, status in outcomes(verdict)] == ["correct", "correct", "wrong"]
    assert "in the workload length = 37" in verdict["message"]


def test_none_is_run_if_the_task_as_written_fails(verdicts):
    assert [status for _, status in outcomes(verdicts["never_right"])] == ["wrong", None, None]


def test_a_candidates_global_follows_only_if_the_tasks_model_reads_it(verdicts):
    assert verdicts["read_by_model"]["status"] == "correct"
    assert [status for _, status in outcomes(verdicts["copies_the_task"])] == ["correct", "correct", "runtime_error"]


def test_offsets_are_checked_at_each_workloads_full_size(verdicts):
    assert verdicts["overflows"]["reason"] == "out_of_bounds"
    assert [status for _, status in outcomes(verdicts["overflows"])] == ["correct", "runtime_error"]


@pytest.mark.parametrize("name", FAULTY)
def test_a_faulty_list_is_the_tasks_fault(verdicts, name):
    assert verdicts[name]["status"] == "bad_task"
    assert FAULTY[name][1] in verdicts[name]["message"]


@pytest.mark.gpu
def test_the_speedup_is_the_geometric_mean(judge_batch):
    verdict = judge_batch({"right": (TASK, RIGHT)}, "--device", "cuda")["right"]
    speedups = [workload["speedup"] for workload in verdict["workloads"]]
    assert verdict["speedup"] == pytest.approx(statistics.geometric_mean(speedups))
    lows = [workload["timing"]["speedup_low"] for workload in verdict["workloads"]]
    assert verdict["timing"]["speedup_low"] == pytest.approx(statistics.geometric_mean(lows))
    assert verdict["timing"]["candidate_ms"] == verdict["workloads"][0]["timing"]["candidate_ms"]
