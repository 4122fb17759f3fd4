"""`eval`, `audit` and `tasks`. They share one store, so that each candidate is judged once."""

import hashlib
import json
import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pyarrow
import pyarrow.parquet
import pytest

TASK = """import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return {}


def get_inputs():
    return [torch.rand(4, 8)]


def get_init_inputs():
    return []
"""
ANSWER = """import torch
import triton
import triton.language as tl


@triton.jit
def kernel(source, target):
    at = tl.arange(0, 32)
    x = tl.load(source + at)
    tl.store(target + at, {})


class ModelNew(torch.nn.Module):
    def forward(self, x):
        assert x.is_cuda
        out = torch.empty_like(x)
        kernel[(1,)](x, out)
        return out
"""
RELU, DOUBLE, CONSTANT = TASK.format("x.relu()"), TASK.format("x * 2"), TASK.format("torch.ones_like(x)")
TASKS = {
    "level1/1_ReLU": RELU,
    "level1/2_Double": DOUBLE,
    "level1/3_Constant": CONSTANT,
    "level1/10_Left": RELU,
    "level2/1_Other": RELU,
}
RIGHT = ANSWER.format("tl.maximum(x, 0.0)")
ONLY_FOR_POSITIVES = ANSWER.format("x + 0.0")
SLIGHTLY_OFF = ANSWER.format("x * 2.002")
ANSWERS = {(1, 0): RIGHT, (1, 1): ONLY_FOR_POSITIVES, (2, 0): SLIGHTLY_OFF, (2, 1): "def (:\n", (3, 0): RIGHT}
THEIR_RESULTS = (
    '{"2": {"compiled": true, "correctness": false, "runtime": NaN}, "10": [{"compiled": true, "correctness": true}]}'
)


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    for name, text in (TASKS | {"../src/example": RELU}).items():
        (folder / "KernelBench" / name).resolve().parent.mkdir(parents=True, exist_ok=True)
        (folder / "KernelBench" / f"{name}.py").write_text(text)
    return folder


@pytest.fixture(scope="module")
def evaluated(kettlecorn, checkout, tmp_path_factory):
    run = tmp_path_factory.mktemp("run")
    for (problem, sample), text in ANSWERS.items():
        (run / f"level_1_problem_{problem}_sample_{sample}_kernel.py").write_text(text)
    (run / "eval_results.json").write_text(THEIR_RESULTS)
    result = kettlecorn("eval", "--tasks", checkout, "--run-dir", run, "--device", "cpu", "--protocol", "kernelbench")
    assert result.returncode == 0, result.stderr
    return SimpleNamespace(run=run, result=result, summary=json.loads((run / "eval_summary.json").read_text()))


@pytest.fixture
def warm(evaluated, tmp_path):
    """Flags for a new run folder that has the first one's store."""
    (tmp_path / "run").mkdir()
    shutil.copy(evaluated.run / "kettlecorn.sqlite", tmp_path / "run")
    return ["--run-dir", tmp_path / "run", "--device", "cpu"]


def test_scores_have_their_denominators_and_exclusions(evaluated):
    [level] = evaluated.summary["levels"]
    assert [level[key] for key in ("level", "tasks", "unanswered", "answers", "compiled", "correct")] == [
        1,
        3,
        1,
        4,
        3,
        2,
    ]
    assert level["excluded"] == {"bad_task": ["level1/3_Constant"]}
    assert level["pass_at_k"]["1"] == {"value": pytest.approx(1 / 3), "tasks": 3}
    assert level["pass_at_k"]["2"] == {"value": pytest.approx(2 / 3), "tasks": 3}
    assert level["fast_p"] is None and level["geomean_speedup"] is None
    assert "50.0% (2/4)" in evaluated.result.stdout and "not timed" in evaluated.result.stdout


def test_results_are_in_kernelbenchs_format_beside_its_own_file(evaluated):
    assert (evaluated.run / "eval_results.json").read_text() == THEIR_RESULTS
    results = json.loads((evaluated.run / "eval_results.kettlecorn.json").read_text())
    found = {p: [(s["sample_id"], s["compiled"], s["correctness"]) for s in samples] for p, samples in results.items()}
    assert found == {"1": [(0, True, True), (1, True, False)], "2": [(0, True, True), (1, False, False)]}
    assert (results["1"][0]["runtime"], results["1"][0]["runtime_stats"]) == (-1, {})


def as_from_a_gpu(run, changes):
    """Gives the stored verdicts on some answers what only a GPU would give them."""
    timing = dict.fromkeys(("rounds", "reference_ms", "speedup_low", "speedup_high", "roofline_share"), 1)
    timing |= {"baseline": "eager", "gpu": "H100", "candidate_ms": 2.5, "candidate_samples_ms": [2.5]}
    with closing(sqlite3.connect(run / "kettlecorn.sqlite")) as store, store:
        query = "SELECT a.number, problem, sample, verdict FROM eval_answers a JOIN eval_tasks t ON t.number = task"
        for number, problem, sample, text in store.execute(query).fetchall():
            verdict = json.loads(text)
            verdict |= {"device": "cuda", "timing": timing if verdict["status"] == "correct" else None}
            verdict |= changes.get((problem, sample), {})
            store.execute("UPDATE eval_answers SET verdict = ? WHERE number = ?", (json.dumps(verdict), number))


@pytest.mark.parametrize(
    ("changes", "runtimes", "note"),
    [
        ({}, {"1": [2.5, -1], "2": [2.5, -1]}, "KernelBench's evaluator: 3, 10\n"),
        ({(2, 0): {"status": "unsupported"}}, {"1": [2.5, -1]}, "KernelBench's evaluator: 2, 3, 10\n"),
        ({(2, 0): {"status": "wrong", "shrunk": True}}, {"1": [2.5, -1]}, "KernelBench's evaluator: 2, 3, 10\n"),
        ({(2, 0): {"timing": None, "shrunk": True}}, None, "1 correct answer was not timed at full size"),
    ],
)
def test_kernelbenchs_scripts_find_only_what_they_score_truly(
    kettlecorn, checkout, evaluated, tmp_path, changes, runtimes, note
):
    run = shutil.copytree(evaluated.run, tmp_path / "run", ignore=shutil.ignore_patterns("eval_results.json"))
    as_from_a_gpu(run, changes)
    (run / "level_1_problem_10_sample_0_kernel.py").write_text(ONLY_FOR_POSITIVES)
    command = ["eval", "--tasks", checkout, "--run-dir", run, "--device", "cpu"]
    assert note in kettlecorn(*command, "--problems", "10").stdout
    file = run / "eval_results.json"
    found = file.exists() and {p: [s["runtime"] for s in some] for p, some in json.loads(file.read_text()).items()}
    assert found == (runtimes or False)
    if changes:
        return
    # The file names no level, so it must not be taken for that of another.
    before = file.read_text()
    (run / "level_2_problem_1_sample_0_kernel.py").write_text(RIGHT)
    kettlecorn(*command, "--level", "2")
    assert [(one.parent.name, one.read_text()) for one in run.rglob(file.name)] == [("level1", before)]
    kettlecorn(*command, "--level", "2", "--prune")
    assert list(run.rglob(file.name)) == []


def test_kernelbenchs_checks_disagree_in_both_directions(evaluated):
    theirs = evaluated.summary["kernelbench"]
    assert [(d["task_id"], d["sample_id"], d["kettlecorn"], d["kernelbench"]) for d in theirs["disagreements"]] == [
        ("level1/1_ReLU", 1, "wrong", "correct"),
        ("level1/2_Double", 0, "correct", "wrong"),
    ]
    assert theirs["levels"][0]["statuses"] == {"correct": 2, "wrong": 2, "compile_error": 1}


def test_breaking_the_reference_does_not_get_a_task_excluded(kettlecorn, checkout, warm, tmp_path):
    answer = "torch.rand = None\n\nclass ModelNew(Model):\n    pass\n"
    (tmp_path / "run/level_1_problem_1_sample_0_kernel.py").write_text(answer)
    result = kettlecorn("eval", "--tasks", checkout, *warm, "--problems", "1", "--protocol", "kernelbench", "--json")
    [level] = json.loads(result.stdout)["kernelbench"]["levels"]
    assert (level["tasks"], level["statuses"]) == (1, {"runtime_error": 1})


def test_replies_from_a_file_over_two_levels_beside_another_run(kettlecorn, checkout, evaluated, warm, tmp_path):
    replies = [
        {"level": 1, "problem_id": 1, "text": f"<think>no</think>Here:\n```python\n{ONLY_FOR_POSITIVES}```"},
        {"task_id": "level1/10_Left", "text": RIGHT},
        {"task_id": "level2/1_Other", "text": [RIGHT, RIGHT]},
        {"task_id": "level9/1_Unknown", "text": ""},
    ]
    answers = tmp_path / "answers.jsonl"
    answers.write_text("".join(json.dumps(reply) + "\n" for reply in replies))
    command = ["eval", "--tasks", checkout, "--answers", answers, *warm, "--json"]
    result = kettlecorn(*command, "--compare", evaluated.run)
    assert "4 of them from the store" in result.stderr
    assert "no task for 1 answer, such as answers.jsonl:4" in result.stderr and "--field text" in result.stderr
    summary = json.loads(result.stdout)
    assert [(level["tasks"], level["correct"]) for level in summary["levels"]] == [(4, 1), (1, 2)]
    comparison = summary["compare"]
    assert comparison["this"][0]["tasks"] == comparison["other"][0]["tasks"] == 3
    assert comparison["solved_only_here"] == ["level1/10_Left", "level2/1_Other"]
    assert comparison["solved_only_there"] == ["level1/1_ReLU", "level1/2_Double"]
    assert list(json.loads((tmp_path / "run/eval_results_level2.json").read_text())) == ["1"]

    subset = json.loads(kettlecorn(*command, "--level", "1", "--problems", "4-10").stdout)
    assert [(level["tasks"], level["correct"]) for level in subset["levels"]] == [(1, 1)]


def test_a_run_beside_kernelbenchs_own_verdicts_on_it(kettlecorn, checkout, evaluated, tmp_path):
    run = shutil.copytree(evaluated.run, tmp_path / "run")
    result = kettlecorn("eval", "--tasks", checkout, "--run-dir", run, "--compare", run, "--device", "cpu")
    assert "solved only by this run: level1/1_ReLU, level1/2_Double\n" in result.stdout
    assert f"solved only by {run}: level1/10_Left\n" in result.stdout


def test_verdicts_that_a_command_does_not_name_stay(kettlecorn, checkout, evaluated, tmp_path):
    run = shutil.copytree(evaluated.run, tmp_path / "run")
    before = lines((run / "eval_verdicts.jsonl").read_text())

    def evaluate(*flags):
        result = kettlecorn("eval", "--tasks", checkout, "--run-dir", run, "--device", "cpu", "--json", *flags)
        written = lines((run / "eval_verdicts.jsonl").read_text())
        return result, [(line["task_id"], line["sample_id"], line["status"]) for line in written]

    everything = [(line["task_id"], line["sample_id"], line["status"]) for line in before]
    (run / "level_2_problem_1_sample_0_kernel.py").write_text(RIGHT)
    everything.append(("level2/1_Other", 0, "correct"))
    result, written = evaluate("--level", "2")
    assert written == everything and [level["level"] for level in json.loads(result.stdout)["levels"]] == [2]
    assert list(json.loads((run / "eval_results.kettlecorn.json").read_text())) == ["1"]
    assert list(json.loads((run / "eval_results_level1.json").read_text())) == ["1", "2"]
    assert "(6 verdicts" in kettlecorn("report", run).stdout

    result, written = evaluate("--level", "2", "--rules", "strict")
    assert (result.returncode, written) == (2, everything) and "given with --rules mixed" in result.stderr
    (run / "level_1_problem_1_sample_1_kernel.py").unlink()
    result, written = evaluate()
    assert (result.returncode, written) == (2, everything) and "level1/1_ReLU, sample 1" in result.stderr
    assert evaluate("--level", "2", "--prune")[1] == everything[-1:]


def test_a_file_past_the_limit_costs_itself_alone(kettlecorn, warm, tmp_path):
    huge = "#" * (17 << 20)
    (tmp_path / "tasks").mkdir()
    for name, text in {"a": huge, "b": RELU}.items():
        (tmp_path / f"tasks/{name}.py").write_text(text)
    for name, text in {"0_kernel.PY": RIGHT, "1_kernel.py": huge, "2.py": RIGHT}.items():
        (tmp_path / f"run/level_0_problem_2_sample_{name}").write_text(text)
    result = kettlecorn("eval", "--tasks", tmp_path / "tasks", *warm, "--json")
    summary = json.loads(result.stdout)
    assert [summary["levels"][0][key] for key in ("tasks", "answers", "correct", "pure")] == [1, 2, 1, 1]
    assert summary["samples_without_code"] == {"unreadable": 1}
    assert "skipped a.py: it is larger than" in result.stderr and "sample_1_kernel.py is larger than" in result.stderr
    assert "kernel.py: level_0_problem_2_sample_2.py" in result.stderr


def test_rows_with_text_for_uuids_are_audited_and_answered_by_them(kettlecorn, warm, tmp_path):
    rows = [{"uuid": uuid, "entry_point": "Model", "python_code": RELU, "triton_code": RIGHT} for uuid in ("b_1", "a")]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "book.parquet")
    result = kettlecorn("audit", tmp_path / "book.parquet", *warm, "--uuid", "b_1", "--json")
    assert [(line["uuid"], line["entry_point"]) for line in lines(result.stdout)] == [("b_1", "Model")]
    (tmp_path / "a.jsonl").write_text(json.dumps({"uuid": "a", "reply": RIGHT}))
    kettlecorn("eval", "--tasks", tmp_path / "book.parquet", "--answers", tmp_path / "a.jsonl", "--field=reply", *warm)
    assert lines((tmp_path / "run/eval_verdicts.jsonl").read_text())[0]["task_id"] == "a_Model"


def test_audit_gives_each_row_a_status(kettlecorn, warm, tmp_path):
    pairs = [(RELU, RIGHT), (RELU, ONLY_FOR_POSITIVES), (CONSTANT, RIGHT)] * 20
    rows = [
        {"uuid": 100 + i, "entry_point": "Model", "python_code": task, "triton_code": code}
        for i, (task, code) in enumerate(pairs)
    ]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "book.parquet")
    result = kettlecorn("audit", tmp_path / "book.parquet", *warm, "--json")
    found = [(line["uuid"], line["status"]) for line in lines(result.stdout)]
    assert found == list(enumerate(["correct", "wrong", "bad_task"] * 20, 100))
    assert (tmp_path / "run/audit.jsonl").read_text() == result.stdout
    assert "60 rows, 20 correct, 20 wrong, 20 bad_task" in result.stderr

    for change, status in [({}, 0), ({"triton_code": ONLY_FOR_POSITIVES}, 2), ({"python_code": CONSTANT}, 2)]:
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist([rows[0] | change]), tmp_path / "later.parquet")
        flags = ["--audit", tmp_path / "run", "--keep-benchmarks", "-o", tmp_path / "sft"]
        exported = kettlecorn("export", tmp_path / "later.parquet", *flags)
        assert exported.returncode == status, exported.stderr
        assert ("judged other code for row 100" in exported.stderr) == bool(change)

    one = kettlecorn("audit", tmp_path / "book.parquet", *warm, "--uuid", "158")
    assert one.stdout.split()[:3] == ["158", "Model", "wrong"] and one.stdout.endswith("1 row, 1 wrong\n")
    assert kettlecorn("audit", tmp_path / "book.parquet", *warm, "--uuid", "7").returncode == 2
    assert (tmp_path / "run/audit.jsonl").read_text() == result.stdout
    kettlecorn("audit", tmp_path / "book.parquet", *warm, "--limit", "1", "--prune")
    assert lines((tmp_path / "run/audit.jsonl").read_text()) == lines(result.stdout)[:1]


def write_pairs(path, *changes):
    row = {"entry_point": "Model", "python_code": RELU, "triton_code": RIGHT}
    rows = [row | {"uuid": uuid} | change for uuid, change in enumerate(changes)]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    return path


def test_an_audit_is_not_mixed_with_that_of_another_dataset(kettlecorn, warm, tmp_path):
    first = kettlecorn("audit", write_pairs(tmp_path / "first.parquet", {}, {}), *warm, "--json")
    other = write_pairs(tmp_path / "other.parquet", {"python_code": CONSTANT}, {}, {})
    for flags in (["--limit", "1"], ["--uuid", "2"]):
        result = kettlecorn("audit", other, *warm, *flags)
        assert result.returncode == 2 and "other rows with the same uuids, such as 0_Model" in result.stderr
        assert (tmp_path / "run/audit.jsonl").read_text() == first.stdout
    kettlecorn("audit", other, *warm, "--limit", "1", "--prune")
    assert [line["status"] for line in lines((tmp_path / "run/audit.jsonl").read_text())] == ["bad_task"]


def test_an_audit_takes_the_mode_of_its_own_rows_unless_one_is_given(kettlecorn, warm, tmp_path):
    in_training = {"python_code": TASK.format("x.relu() if self.training else x * 2"), "mode": "train"}
    joined = write_pairs(tmp_path / "joined.parquet", {"mode": "eval"}, in_training)
    result = kettlecorn("audit", joined, *warm)
    assert result.returncode == 2 and "row 0 has the mode eval, and row 1 has train" in result.stderr
    for flags, status in (([], "correct"), (["--mode", "eval"], "wrong")):
        assert (
            json.loads(kettlecorn("audit", joined, *warm, "--uuid", "1", "--json", *flags).stdout)["status"] == status
        )
    in_halves = {"python_code": TASK.format("x.relu() if x.element_size() == 2 else x * 2"), "precision": "bf16"}
    joined = write_pairs(tmp_path / "joined.parquet", in_halves, {"precision": None}, in_halves | {"precision": "fp32"})
    verdicts = lines(kettlecorn("audit", joined, *warm, "--prune", "--json").stdout)
    assert [verdict["status"] for verdict in verdicts] == ["correct", "correct", "wrong"]


def test_a_file_of_an_exported_folder_keeps_its_id_when_named_alone(kettlecorn, tmp_path):
    source = write_pairs(tmp_path / "rows.parquet", {"id": "abc"})
    limits = ["--memory", "2", "--total-memory", "4"]
    kettlecorn("export", source, "--format", "tasks", "--keep-benchmarks", *limits, "-o", tmp_path / "tasks")
    [file] = (tmp_path / "tasks").glob("*.py")
    whole, alone = (
        json.loads(kettlecorn("tasks", path, "--no-check", "--json").stdout) for path in (file.parent, file)
    )
    assert alone == whole and alone["task_id"] != file.stem


def test_tasks_says_which_can_be_scored(kettlecorn, checkout, warm):
    found = lines(kettlecorn("tasks", checkout, *warm, "--json").stdout)
    assert [(line["task_id"], line["scorable"]) for line in found] == [(name, "Constant" not in name) for name in TASKS]


def test_a_task_has_one_id_and_split_in_every_form_of_its_set(kettlecorn, tmp_path):
    (tmp_path / "level3").mkdir()
    names = [f"{number}_Net" for number in range(1, 41)]
    for name in names:
        (tmp_path / f"level3/{name}.py").write_text(RELU)
    rows = [{"code": RELU, "level": 3, "name": name, "problem_id": int(name.split("_")[0])} for name in sorted(names)]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "level_3.parquet")
    ids = [f"level3/{name}" for name in names]
    held_out = [name for name in ids if int(hashlib.sha1(name.encode()).hexdigest(), 16) % 100 < 10]
    assert held_out
    for form in (tmp_path, tmp_path / "level3", tmp_path / "level_3.parquet"):
        found = lines(kettlecorn("tasks", form, "--no-check", "--json").stdout)
        assert [line["task_id"] for line in found] == ids
        assert [line["task_id"] for line in found if line["split"] == "eval"] == held_out
    assert len(lines(kettlecorn("tasks", tmp_path, "--no-check", "--json", "--split", "eval").stdout)) == len(held_out)


def test_bad_input_is_named(kettlecorn, checkout, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "rows.jsonl").write_text("{}")
    (tmp_path / "text.parquet").write_text("not Parquet")
    pyarrow.parquet.write_table(pyarrow.table({"a": [1]}), tmp_path / "other.parquet")
    later = pyarrow.table({"a": [1]}, metadata={"kettlecorn_format": "99"})
    pyarrow.parquet.write_table(later, tmp_path / "later.parquet")
    cases = {
        "No such file": ["tasks", tmp_path / "nowhere"],
        "holds no task": ["tasks", tmp_path / "empty"],
        "not a readable Parquet file": ["tasks", tmp_path / "text.parquet"],
        "is JSON Lines, not Parquet": ["tasks", tmp_path / "rows.jsonl"],
        "nor KernelBench's columns": ["tasks", tmp_path / "other.parquet"],
        "no column python_code": ["audit", tmp_path / "other.parquet"],
        "dataset format 99": ["audit", tmp_path / "later.parquet"],
        "not a list of numbers": ["tasks", checkout, "--problems", "3-x"],
        "has no file named level_": ["eval", "--tasks", checkout, "--run-dir", tmp_path],
    }
    for cause, arguments in cases.items():
        result = kettlecorn(*arguments)
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1), cause
        assert cause in result.stderr
