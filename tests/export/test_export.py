"""`export` from a dataset. Its `--best` is tested with the run that it needs, in llm/test_turns.py."""

import json
import random

import pyarrow
import pyarrow.parquet
import pytest

from llm.samples import KERNEL, TASK, answer, read_lines

WEIGHT = "torch.nn.Parameter(torch.rand(1) + size)"
# Each: its class, what stands before that, its constructor's parameters, its weight's name, get_init_inputs()'s value.
SHAPES = {
    "Plain": ("", "size", "weight", "[[], {'size': 2}]"),
    "Gaps": ("", "first, unused=(1, 'a'), size=1", "weight", "[[0], {'size': 3}]"),
    "Keywords": ("", "first, *, size", "weight", "[[0], {'size': 4}]"),
    "Model": ("", "*, size", "weight", "[[], {'size': 5}]"),
    "Private": ("", "size", "__weight", "[[6], {}]"),
    "Crowded": ("def Model(size):\n    return size + 1\n\n\n", "size", "weight", "[[7], {}]"),
}


def pair(name):
    before, parameters, weight, arguments = SHAPES[name]

    def module(own, result):
        made = WEIGHT.replace("size", "Model(size)") if before else WEIGHT
        return (
            f"{before}class {own}(torch.nn.Module):\n    def __init__(self, {parameters}):\n"
            f"        super({own}, self).__init__()  # kept\n        self.{weight} = {made}\n\n"
            f"    def forward(self, x):\n        return {result}\n"
        )

    inputs = f"def get_inputs():\n    return [torch.rand(4, 8)]\n\n\ndef get_init_inputs():\n    return {arguments}\n"
    task = f"import torch\n\n\n{module(name, f'x * self.{weight}')}\n\n{inputs}"
    return task, KERNEL.format("tl.load(weight)") + module(name + "New", f"launch(x, self.{weight})")


def write_dataset(path, rows):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    return path


LICENCES = [["MIT"], ["MIT", "Apache-2.0"], ["GPL-3.0"], [], ["MIT", "GPL-3.0"], ["MIT"]]
ROWS = [
    {"uuid": uuid, "id": f"id{uuid}", "entry_point": name, "python_code": pair(name)[0], "triton_code": pair(name)[1]}
    | {
        "licenses": LICENCES[uuid],
        "pure": uuid % 2 == 0,
        "verified_on": "cpu",
        "precision": "fp32",
        "repo_name": f"repo{uuid}",
        "sha": "abc",
    }
    for uuid, name in enumerate(SHAPES)
]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("dataset") / "dataset.parquet", ROWS)


@pytest.fixture
def export(kettlecorn, dataset, tmp_path):
    def run(*flags, source=dataset, name="out", status=0):
        result = kettlecorn("export", source, "-o", tmp_path / name, *flags)
        assert result.returncode == status, result.stderr
        return result.stderr if status else tmp_path / name

    return run


def numbers(path):
    return [row["problem_id"] for row in read_lines(path)]


def test_exported_answers_solve_the_exported_tasks_and_the_originals(kettlecorn, export, tmp_path):
    answers, tasks = export("--style", "completion"), export("--format", "tasks", name="tasks")
    # One set, for one run of the judge.
    for row in ROWS:
        (tasks / f"{row['uuid'] + 10}_{row['entry_point']}.py").write_text(row["python_code"])
    records = read_lines(answers)
    records += [record | {"task_id": "", "problem_id": record["problem_id"] + 10} for record in records]
    answers.write_text("".join(json.dumps(record) + "\n" for record in records))
    flags = ["--answers", answers, "--field", "completion", "--no-timing", "--rules", "strict"]
    kettlecorn("eval", "--tasks", tasks, "--run-dir", tmp_path / "run", *flags)
    verdicts = read_lines(tmp_path / "run/eval_verdicts.jsonl")
    assert [verdict["status"] for verdict in verdicts] == ["correct"] * 12, verdicts


def test_tasks_are_built_as_kernelbench_builds_them(export):
    files = sorted(export("--format", "tasks").glob("*.py"))
    assert [file.stem for file in files] == [f"{uuid}_{name}" for uuid, name in enumerate(SHAPES)]
    for file, size in zip(files, [2, 3, 4, 5, 6, 8], strict=True):
        names = {}
        exec(file.read_text(), names)
        [weight] = names["Model"](*names["get_init_inputs"]()).parameters()
        assert int(weight.item()) == size
    text, _ = files[0].read_text().split("\n# Kettlecorn splits this task as ")
    assert text == pair("Plain")[0].replace("Plain", "Model").replace("[[], {'size': 2}]", "[2]")


def test_every_format_has_the_prompts_of_generate(kettlecorn, export, dataset):
    def prompts(tasks, *flags):
        lines = kettlecorn("generate", "--tasks", tasks, "--dry-run", "--json", *flags).stdout.splitlines()
        return [json.loads(line)["prompt"] for line in lines]

    expected = prompts(dataset)
    assert prompts(export("--format", "tasks", name="tasks")) == expected
    chat = read_lines(export("--system", "Hello"))
    assert [[message["role"] for message in row["messages"]] for row in chat] == [["system", "user", "assistant"]] * 6
    assert [row["messages"][1]["content"] for row in chat] == expected
    alpaca = json.loads(export("--format", "alpaca").read_text())
    assert [row["instruction"] + row["input"] for row in alpaca] == expected
    assert alpaca[0]["output"] == f"```python\n{pair('Plain')[1].replace('PlainNew', 'ModelNew')}```"
    strict = read_lines(export("--rules", "strict", "--style", "completion"))
    assert [row["prompt"] for row in strict] == prompts(dataset, "--rules", "strict")[::2]


def test_filters(export):
    assert numbers(export("--pure")) == [0, 2, 4]
    assert numbers(export("--permissive")) == [0, 1, 5]
    assert numbers(export("--license", "mit, GPL-3.0")) == [0, 2, 4, 5]
    lengths = [len(row["prompt"] + row["completion"]) for row in read_lines(export("--style", "completion"))]
    assert numbers(export("--max-chars", min(lengths))) == [lengths.index(min(lengths))]
    assert "6 too_long" in export("--max-chars", min(lengths) - 1, status=2)


def test_the_table_counts_what_was_dropped(kettlecorn, dataset, tmp_path):
    lines = kettlecorn("export", dataset, "--permissive", "-o", tmp_path / "out").stdout.splitlines()
    assert [line.split() for line in lines[:2]] == [["answers", "6"], ["dropped:", "license", "3"]]


def test_records_name_their_source_and_licences(export):
    expected = [
        {"task_id": row["id"], **{name: row[name] for name in ("repo_name", "sha", "licenses")}} for row in ROWS
    ]
    alpaca = json.loads(export("--format", "alpaca").read_text())
    manifest = read_lines(export("--format", "tasks", name="tasks") / "kettlecorn-tasks.jsonl")
    for records in (read_lines(export()), alpaca, manifest):
        assert [{name: record[name] for name in expected[0]} for record in records] == expected


def test_the_prompt_has_the_precision_and_mode_of_the_row(export, tmp_path):
    source = write_dataset(tmp_path / "rows.parquet", [ROWS[0] | {"precision": "bf16", "mode": "train"}])
    [record] = read_lines(export("--style", "completion", source=source))
    assert "Floats are bfloat16" in record["prompt"] and "in training mode" in record["prompt"]


def test_kernelbooks_purity_may_come_from_an_audit(export, tmp_path):
    rows = [{name: row[name] for name in ("uuid", "entry_point", "python_code", "triton_code")} for row in ROWS]
    rows[5]["python_code"] = "def get_init_inputs(:"
    source = write_dataset(tmp_path / "book.parquet", rows)
    assert numbers(export("--no-judge", "--keep-benchmarks", source=source)) == [0, 1, 2, 3, 4]
    assert "leave out --no-judge" in export("--pure", "--no-judge", source=source, status=2)
    found = [("correct", True), ("correct", False), ("wrong", None)]
    lines = [row | {"status": status, "pure": pure} for row, (status, pure) in zip(rows, found, strict=False)]
    (tmp_path / "audit.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert numbers(export("--audit", tmp_path, "--keep-benchmarks", source=source)) == [0, 1]
    assert numbers(export("--audit", tmp_path, "--keep-benchmarks", "--pure", source=source)) == [0]


def test_rows_that_no_build_verified_are_judged_and_compared_with_kernelbench(kettlecorn, tmp_path):
    task, right = pair("Plain")
    row = {"entry_point": "Plain", "python_code": task, "triton_code": right, "verified_on": None}
    rows = [
        row,
        row | {"triton_code": right.replace("tl.load(weight)", "5")},
        row | {"triton_code": right.replace("PlainNew", "Other")},
        row
        | {
            "python_code": task.replace("return x", "return x.sin()"),
            "triton_code": right.replace("(x, self", "(x.sin(), self"),
        },
        row | {"entry_point": "Model", "python_code": TASK.format(2), "triton_code": answer(2)},
    ]
    source = write_dataset(tmp_path / "rows.parquet", rows)

    def export(*flags):
        result = kettlecorn("export", source, "-o", tmp_path / "sft", "--json", "--device", "cpu", *flags)
        assert ("have not been judged" in result.stderr) == ("--no-judge" in flags)
        return numbers(tmp_path / "sft"), json.loads(result.stdout)["dropped"]

    assert export() == ([0, 3], {"not_correct": 1, "malformed": 1, "excluded": 1})
    assert export("--pure") == ([0], {"not_correct": 1, "malformed": 1, "excluded": 1, "not_pure": 1})
    assert export("--no-judge", "--keep-benchmarks") == ([0, 1, 3, 4], {"malformed": 1})


def family(number):
    """Three tasks: one, a copy with other names and sizes, and one with a step more."""
    operators = ["relu", "tanh", "sin", "cos", "exp", "abs", "neg", "erf", "floor", "sigmoid", "sqrt", "sign"]
    choose = random.Random(number).choice
    steps = [f"x = x.{choose(operators)}().{choose(operators)}() {choose('+-*/')} 2" for _ in range(40)]
    for member, body in enumerate([steps, steps, [*steps, "x = -x"]]):
        name = f"Net{member}"
        lines = "".join(f"        {step}\n" for step in body)
        code = f"class {name}(Module):\n    def forward(self, x):\n{lines}        return x\n"
        code = code.replace(" x", " hidden").replace("2\n", "3\n") if member == 1 else code
        yield {
            "uuid": number * 3 + member,
            "id": f"{number}.{member}",
            "entry_point": name,
            "python_code": code + "def get_inputs():\n    return []\ndef get_init_inputs():\n    return []\n",
            "triton_code": f"\nclass {name}New: pass\n",
            "pure": member > 0,
            "verified_on": "cpu",
            "precision": "fp32",
        }


@pytest.mark.parametrize("share", [[], ["--eval-percent", 30]])
def test_every_command_has_the_same_split_and_train_has_no_near_duplicate_of_eval(kettlecorn, export, tmp_path, share):
    def held_out(tasks):
        lines = kettlecorn("tasks", tasks, "--split", "eval", "--no-check", "--json", *share).stdout.splitlines()
        return [json.loads(line)["problem_id"] for line in lines]

    rows = [row for number in range(40) for row in family(number)]
    source = write_dataset(tmp_path / "families.parquet", rows)
    train = numbers(export("--eval-output", tmp_path / "eval", *share, source=source))
    held = numbers(tmp_path / "eval")
    assert held == held_out(source) == held_out(export("--format", "tasks", source=source, name="tasks"))
    assert len(held) in (range(25, 48) if share else range(5, 20))
    assert train == [number for number in range(120) if number // 3 not in {other // 3 for other in held}]
    source = write_dataset(tmp_path / "reversed.parquet", rows[::-1])
    filtered = numbers(export("--split", "train", *share, "--pure", source=source))
    assert filtered[::-1] == [number for number in train if number % 3]


def test_nothing_of_the_users_is_replaced(kettlecorn, export, dataset):
    tasks = export("--format", "tasks")
    assert len(list(export("--format", "tasks", "--pure").glob("*.py"))) == 3
    (tasks / "0_Plain.py").write_text("edited")
    assert "new or empty folder" in export("--format", "tasks", status=2)
    assert "not a plain file" in export(status=2)
    assert (tasks / "0_Plain.py").read_text() == "edited" and [p.name for p in tasks.parent.iterdir()] == ["out"]
    assert "named twice" in kettlecorn("export", dataset, "-o", dataset).stderr
    assert "is inside" in export("--format", "tasks", "--eval-output", tasks.parent / "new/eval", name="new", status=2)


def test_only_an_export_is_replaced_and_not_by_an_empty_one(export, tmp_path):
    good = export().read_text()
    assert "it stays as it is" in export("--split", "eval", "--eval-percent", 0, status=2)
    export("--pure", "--eval-output", tmp_path / "out", "--eval-percent", 0, name="train", status=2)
    assert (tmp_path / "out").read_text() == good and not (tmp_path / "train").exists()
    for mine in (
        good + '{"messages": []}\n',
        good.replace('{"messages"', '{"rating":5,"messages"'),
        "SQLite format 3\0",
    ):
        (tmp_path / "out").write_text(mine)
        assert "not as an export left it" in export(status=2)
        assert (tmp_path / "out").read_text() == mine
    assert export("--overwrite").read_text() == good
