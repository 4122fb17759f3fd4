"""The prompts' worked examples are judged as the prompts show them."""

import re

import pytest

from llm.samples import TASK, answer, write_tasks


@pytest.fixture(scope="module")
def prompt(kettlecorn, tmp_path_factory):
    tasks = write_tasks(tmp_path_factory.mktemp("tasks"), 2)
    return lambda *flags: kettlecorn("generate", "--tasks", tasks, "--dry-run", *flags).stdout


@pytest.fixture(scope="module")
def ranks_prompt(kettlecorn, tmp_path_factory):
    task = tmp_path_factory.mktemp("ranks") / "task.py"
    task.write_text("def solution(x):\n    return x\n\n\ndef get_inputs(rank, world_size):\n    return [rank]\n")
    return lambda *flags: kettlecorn("generate", "--tasks", task, "--dry-run", *flags).stdout


def example_in(text):
    task, candidate, _ = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    return task, candidate


@pytest.fixture(scope="module")
def verdicts(prompt, ranks_prompt, judge_batch):
    task, right = TASK.format(2), answer(2)
    pairs = {rules: example_in(prompt("--rules", rules)) for rules in ("mixed", "strict")}
    pairs |= {
        "ranks": example_in(ranks_prompt()),
        "import torch": (task, right.replace("import torch\n", "")),
        "import triton.language as tl": (task, right.replace("import triton.language as tl\n", "")),
        "from triton.language.extra import libdevice": (task, answer("libdevice.sqrt(4.0)")),
        "never called": (task, right.replace("return launch(x, x)", "return x * 2")),
    }
    return judge_batch(pairs, "--no-timing")


def test_the_triton_examples_are_correct(verdicts):
    assert [(verdicts[rules]["status"], verdicts[rules]["pure"]) for rules in ("mixed", "strict")] == [
        ("correct", False),
        ("correct", True),
    ]


@pytest.mark.gpu
@pytest.mark.parametrize("flags", [["--rules", "mixed"], ["--rules", "strict"], ["--rules", "strict", "--backward"]])
def test_the_cuda_examples_are_correct(prompt, judge_batch, flags):
    pair = example_in(prompt(*flags, "--language", "cuda"))
    verdict = judge_batch({"example": pair}, *flags, "--device", "cuda", "--no-timing")["example"]
    assert verdict["status"] == "correct", verdict["message"]


def test_the_multi_rank_example_is_correct(verdicts, ranks_prompt):
    assert verdicts["ranks"]["status"] == "correct", verdicts["ranks"]["message"]
    text = ranks_prompt("--ranks", 4, "--shape", "8,16")
    assert "each of 4 ranks" in text and "(8,16)" in text and "ModelNew" not in text


@pytest.mark.gpu
@pytest.mark.parametrize(("language", "rules"), [("triton", "strict"), ("cuda", "mixed"), ("cuda", "strict")])
def test_the_multi_rank_examples_that_need_a_gpu_are_correct(ranks_prompt, judge_batch, language, rules):
    pair = example_in(ranks_prompt("--rules", rules, "--language", language))
    verdict = judge_batch({"example": pair}, "--rules", rules, "--device", "cuda", "--no-timing")["example"]
    assert verdict["status"] == "correct", verdict["message"]


def test_the_judge_names_a_missing_import_and_an_idle_kernel(verdicts):
    for name, verdict in verdicts.items():
        assert "import" not in name or f"Add `{name}`" in verdict["message"]
    assert "never launches a kernel" in verdicts["never called"]["message"]


def test_a_prompt_states_what_the_judge_will_do(prompt):
    text = prompt("--rules", "strict", "--language", "cuda", "--precision", "bf16", "--mode", "train")
    for words in ("All arithmetic", "load_inline", "bfloat16", "training mode", "state_dict", TASK.format(2)):
        assert words in text
    assert "triton" not in text.lower()
