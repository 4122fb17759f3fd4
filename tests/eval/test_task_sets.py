"""A set's tasks keep the ids and numbers that their owner gave them, and what is passed over is named."""

import json

import pyarrow
import pyarrow.parquet
import pytest

from llm.samples import TASK, answer, read_lines

CODE = TASK.format(2)


def listed(kettlecorn, path):
    result = kettlecorn("tasks", path, "--no-check", "--json")
    found = [(line["task_id"], line["problem_id"]) for line in map(json.loads, result.stdout.splitlines())]
    return found, result.stderr


def book(count=2, **columns):
    return pyarrow.table({"entry_point": ["Model"] * count, "python_code": [CODE] * count, **columns})


def with_index(table, name, start, stop, step):
    """As pandas saves an index whose numbers are evenly spaced: in the metadata alone."""
    index = {"kind": "range", "name": name, "start": start, "stop": stop, "step": step}
    return table.replace_schema_metadata({"pandas": json.dumps({"index_columns": [index]})})


def test_every_file_of_a_folder_is_a_task_or_is_named(kettlecorn, tmp_path):
    files = {
        "1_upper.PY": CODE,
        "2_tab.py": CODE.replace("def ", "def\t"),
        "3_typo.py": CODE.replace("get_inputs", "get_input"),
        "4_notepad.py.txt": CODE,
        "5_huge.py": CODE + "#" * (17 << 20),
        "7_last.py": CODE,
        "__init__.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "6_link.py").symlink_to("nowhere")
    found, said = listed(kettlecorn, tmp_path)
    assert found == [("1_upper", 1), ("2_tab", 2), ("7_last", 7)]
    assert sorted(line.partition(": skipped ")[2] for line in said.splitlines()[:-1]) == [
        "3_typo.py: it defines no get_inputs()",
        "4_notepad.py.txt: its name does not end in .py",
        "5_huge.py: it is larger than the limit of 16 MiB",
        "6_link.py: it is a broken link, or no plain file",
    ]
    (tmp_path / "2_twin.py").write_text(CODE)
    assert "2_tab and 2_twin start with the same number" in listed(kettlecorn, tmp_path)[1]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (with_index(book(), "uuid", 40, 50, 5), [("40_Model", 40), ("45_Model", 45)]),
        (book(uuid=["7", "3"]), [("3_Model", 3), ("7_Model", 7)]),
        (book(uuid=[7.0, 3.0]), [("3_Model", 3), ("7_Model", 7)]),
        (book(id=[7, 3]), [("3_Model", 3), ("7_Model", 7)]),
        (book(uuid=["f3", "7"]), [("f3_Model", 0), ("7_Model", 1)]),
    ],
)
def test_rows_keep_their_ids(kettlecorn, tmp_path, table, expected):
    pyarrow.parquet.write_table(table, tmp_path / "book.parquet")
    assert listed(kettlecorn, tmp_path / "book.parquet")[0] == expected


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (book(3, uuid=[4, 5, 4]), "rows 0 and 2 both have the uuid 4"),
        (book(uuid=[4, None]), "row 1 has no uuid"),
        (book(code=[CODE] * 2, level=[1, 1], name=["a", "b"], problem_id=[9, 9]), "both have the problem_id 9"),
    ],
)
def test_ids_that_repeat_or_are_missing_are_refused(kettlecorn, tmp_path, table, cause):
    pyarrow.parquet.write_table(table, tmp_path / "book.parquet")
    found, said = listed(kettlecorn, tmp_path / "book.parquet")
    assert found == [] and cause in said


def test_export_reads_a_partitioned_folder_and_its_ids(kettlecorn, tmp_path):
    table = book(uuid=["f3", "e4"], triton_code=[answer(2)] * 2, verified_on=["cpu", "cuda"], precision=["fp32"] * 2)
    pyarrow.parquet.write_to_dataset(table, tmp_path / "book", partition_cols=["verified_on"])
    result = kettlecorn("export", tmp_path / "book", "--format", "sft", "-o", tmp_path / "out.jsonl")
    assert result.returncode == 0, result.stderr
    assert [line["task_id"] for line in read_lines(tmp_path / "out.jsonl")] == ["f3_Model", "e4_Model"]


def test_a_partitioned_folder_is_one_table(kettlecorn, tmp_path):
    table = pyarrow.table({"code": [CODE] * 2, "level": [2, 1], "name": ["5_B", "5_A"], "problem_id": ["5", "5"]})
    pyarrow.parquet.write_to_dataset(table, tmp_path / "bench.parquet", partition_cols=["level", "name"])
    assert listed(kettlecorn, tmp_path / "bench.parquet")[0] == [("level1/5_A", 5), ("level2/5_B", 5)]
