"""The languages, in the examples that their prompts show."""

import importlib.util
import re

import pytest

from llm.samples import write_tasks

FUNCTION = "def same(x):\n    return x\n\n\ndef get_inputs():\n    return [1]\n"
IDLE = """
kernel = gate


def gate(x, scale):
    kernel(x, scale)
    return torch.sigmoid(x) * scale
"""


@pytest.fixture(scope="module")
def pairs(kettlecorn, tmp_path_factory):
    function = tmp_path_factory.mktemp("function") / "task.py"
    function.write_text(FUNCTION)
    modules = write_tasks(tmp_path_factory.mktemp("modules"), 2)

    def example(language, tasks=function):
        prompt = kettlecorn("generate", "--tasks", tasks, "--dry-run", "--language", language).stdout
        return tuple(re.findall(r"```python\n(.*?)```", prompt, re.DOTALL)[:2])

    found = {language: example(language) for language in ("triton", "cuda", "gluon", "tilelang", "cute")}
    task, helion = example("helion")
    return found | {
        "helion": example("helion", modules),
        "idle helion": (task, helion + IDLE),
        "faulty gluon": (task, found["gluon"][1].replace("threads_per_warp=[32]", "threads_per_warp=[16]")),
    }


@pytest.fixture(scope="module")
def on_cpu(pairs, judge_batch):
    return judge_batch({name: pair for name, pair in pairs.items() if name != "cuda"}, "--device", "cpu")


def test_a_plain_function_is_a_task(on_cpu):
    assert (on_cpu["triton"]["status"], on_cpu["triton"]["pure"]) == ("correct", True)


@pytest.mark.skipif(not importlib.util.find_spec("helion"), reason="needs helion")
def test_helion_runs_on_the_executor_under_the_rules(on_cpu):
    assert (on_cpu["helion"]["status"], on_cpu["helion"]["pure"]) == ("correct", True), on_cpu["helion"]["message"]
    assert on_cpu["idle helion"]["reason"] == "no_kernel_work"


def test_gluon_is_compiled_without_a_gpu(on_cpu):
    assert (on_cpu["gluon"]["reason"], on_cpu["gluon"]["message"]) == ("needs_gpu", "running Gluon needs a GPU")
    assert on_cpu["faulty gluon"]["status"] == "compile_error", on_cpu["faulty gluon"]["message"]


@pytest.mark.parametrize(
    ("name", "module", "package"), [("tilelang", "tilelang", "tilelang"), ("cute", "cutlass", "nvidia-cutlass-dsl")]
)
def test_a_language_that_cannot_run_says_what_to_install(on_cpu, name, module, package):
    assert on_cpu[name]["status"] == "unsupported"
    assert ("needs a GPU" if importlib.util.find_spec(module) else f"install `{package}`") in on_cpu[name]["message"]


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("name", "module"),
    [("cuda", "torch"), ("gluon", "triton"), ("helion", "helion"), ("tilelang", "tilelang"), ("cute", "cutlass")],
)
def test_on_a_gpu_each_example_is_correct_and_an_idle_kernel_is_not(pairs, judge_batch, name, module):
    if not importlib.util.find_spec(module):
        pytest.skip(f"needs {module}")
    task, answer = pairs[name]
    idle = pairs["idle helion"] if name == "helion" else (task, "import torch\n" + answer + IDLE)
    verdicts = judge_batch({"right": (task, answer), "idle": idle}, "--device", "cuda", "--rules", "strict")
    assert [verdict["reason"] for verdict in verdicts.values()] == ["passed", "no_kernel_work"], verdicts
