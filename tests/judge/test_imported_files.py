"""A candidate may import the files beside it, and no others."""

import json

from llm.samples import KERNEL, answer, kernel_file, read_lines, write_tasks

MODEL = """import torch
from kernels.scale import launch
class ModelNew(torch.nn.Module):
    def forward(self, x):
        return launch(x, x)
"""


def test_imported_files_are_judged_and_keyed_with_their_answer(kettlecorn, tmp_path):
    run = tmp_path / "run"
    (run / "kernels").mkdir(parents=True)
    (run / "private.py").write_text("KEY = 'mine'\n")
    (run / "broken.py").write_text("\n1 / 0\n")
    answers = [
        MODEL,
        answer(2),
        f"from {kernel_file(run, 1, 1).stem} import ModelNew",
        "print(__import__('private').KEY)",
        "import broken",
    ]
    for sample, code in enumerate(answers):
        kernel_file(run, 1, sample).write_text(code)
    tasks = write_tasks(tmp_path / "tasks", 2)

    def verdicts(factor):
        checked = KERNEL.format(factor).replace("    out =", "    assert x.is_cuda\n    out =")
        (run / "kernels/scale.py").write_text(checked)
        result = kettlecorn("eval", "--tasks", tasks, "--run-dir", run, "--device", "cpu")
        assert result.returncode == 0, result.stderr
        return read_lines(run / "eval_verdicts.jsonl")

    assert verdicts(3)[0]["reason"] == "values"
    found = verdicts(2)
    assert [verdict["reason"] for verdict in found] == ["passed", "passed", "import", "import", "import"]
    assert [verdict["imported"] for verdict in found] == [["kernels/scale.py"], [], [], [], ["broken.py"]]
    assert "(in broken.py, line 2)" in found[4]["message"]
    exported = kettlecorn("export", run, "--best", 5, "-o", tmp_path / "sft", "--json")
    assert json.loads(exported.stdout)["dropped"] == {"imports_files": 1, "not_correct": 3}
