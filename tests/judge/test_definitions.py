"""Tasks that are definitions, in both layouts. One `eval` judges most of them."""

import json
from types import SimpleNamespace

import pytest
import safetensors.torch
import torch

from judge.functions import WRITES, definition, kernel, solution, stored, workload, write, write_problem
from kettlecorn.worker import random_inputs

CUSTOM = """
import torch


def get_inputs(sizes, device):
    return {"x": torch.rand(sizes["tokens"], sizes["width"], device=device) + sizes["factor"]}


def run(x, w, factor):
    return x * w * factor, x.shape[0]
"""
TWO_OUTPUTS = {"y": {"shape": ["tokens", "width"], "dtype": "float32"}, "rows": {"shape": [], "dtype": "int64"}}
AS_DICTIONARY = """

def run(x, w, factor):
    return {"rows": len(x), "y": launch(x, w, factor, torch.empty_like(x))}
"""
GATED = """
def run(x, w, factor):
    return ((x * w) @ x.T @ x * x).to(x.dtype)
"""
LOOSE = {"max_atol": 0.2, "max_rtol": 0, "required_matched_ratio": 0.9}
PROBLEMS = {
    "scale": (
        definition(),
        [workload(1), workload(9, w=stored("blob/absent.safetensors")), workload(3, w=stored("x/blob/w.safetensors"))],
    ),
    "loose": (definition("loose"), [workload(8, tolerance=LOOSE)]),
    "tight": (definition("tight"), [workload(8, tolerance={"max_atol": 1e-6, "max_rtol": 1e-5})]),
    "custom": (
        definition("custom", reference=CUSTOM, outputs=TWO_OUTPUTS, custom_inputs_entrypoint="get_inputs"),
        [workload(2, x={"type": "custom"})],
    ),
    "large": (definition("large"), [workload(2), workload(1 << 21)]),
    "contradictory": (
        definition("contradictory", reference="def run(x, w, factor):\n    return (x * w).double()\n"),
        [workload(1)],
    ),
}
IN_FILES = {
    "src/main.py": "import pathlib\nBESIDE = pathlib.Path(__file__).with_name('a.txt').read_text()\n"
    "from .parts import launch\n" + WRITES,
    "src/parts.py": "from main import BESIDE\n" + kernel(run=""),
    "src/a.txt": "text",
}
ANSWERS = {
    "returns": ("scale", kernel()),
    "writes": ("scale", kernel(run=WRITES)),
    "one size": ("scale", kernel("tl.where(count > 256, y, 0.0)")),
    "within": ("loose", kernel("tl.where(i % 32 == 0, y * 1.2, y * 1.02)")),
    "too many": ("loose", kernel("tl.where(i % 8 == 0, y + 50, y)")),
    "last block": ("loose", kernel("tl.where(i < count - 16, y, 0.0)")),
    "unused import": ("loose", kernel("-y") + "\n\ndef never():\n    import tilelang\n"),
    "capped": (
        "large",
        kernel(run=WRITES).replace("(triton.cdiv(x.numel(), 256),)", "(min(triton.cdiv(x.numel(), 256), 10**6),)"),
    ),
    "other type": ("contradictory", kernel(run=WRITES)),
    "not tight": ("tight", kernel("y * 1.001")),
    "dictionary": ("custom", kernel(run=AS_DICTIONARY)),
}


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture(scope="module")
def scored(kettlecorn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("definitions")
    tasks, run = folder / "tasks", folder / "run"
    for number, (name, (defined, workloads)) in enumerate(PROBLEMS.items(), 1):
        write_problem(tasks / "L1" / f"00{number}_{name}", defined, workloads)
    (tasks / "blob").mkdir()
    safetensors.torch.save_file({"w": torch.linspace(-2, 2, 64)}, tasks / "blob/w.safetensors")
    names = {}
    for sample, (name, (task, code)) in enumerate(ANSWERS.items()):
        file = f"level_1_problem_{list(PROBLEMS).index(task) + 1}_sample_{sample}_kernel.py"
        names[write(run / file, code).name] = name
    write(run / "files.json", solution(IN_FILES, "src/main.py::run"))
    write(run / "cutile.json", solution({"k.py": "import cuda.tile"}, "k.py::run", "tight", languages=["cutile"]))
    write(run / "eval_traces/mine.json", "the user's")
    flags = ["--device", "cpu", "--rules", "strict", "--seed", 0]
    result = kettlecorn("eval", "--tasks", tasks, "--run-dir", run, *flags)
    assert result.returncode == 0, result.stderr
    verdicts = {names.get(line["candidate"], line["candidate"]): line for line in lines_of(run / "eval_verdicts.jsonl")}
    return SimpleNamespace(tasks=tasks, run=run, verdicts=verdicts)


@pytest.mark.parametrize("name", ["returns", "writes", "files.json", "dictionary", "within"])
def test_each_way_of_answering_passes(scored, name):
    assert scored.verdicts[name]["status"] == "correct", scored.verdicts[name]["message"]


def test_a_missing_file_costs_its_workload_alone(scored):
    verdict = scored.verdicts["returns"]
    assert [(one["uuid"], one["reason"]) for one in verdict["workloads"]] == [
        ("b1", "passed"),
        ("b9", "missing_data"),
        ("b3", "passed"),
    ]
    assert any("blob/absent.safetensors is missing" in note for note in verdict["notes"])


def test_every_workload_must_pass(scored):
    verdict = scored.verdicts["one size"]
    assert [one["status"] for one in verdict["workloads"]] == ["wrong", "bad_task", "correct"]
    assert verdict["status"] == "wrong" and verdict["message"].endswith("(in the workload batch = 1)")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("too many", "256 of 2048 elements"),
        ("not tight", "1e-06 + 1e-05"),
        ("last block", "more than rounding or ties explain"),
        ("unused import", "tolerance"),
        ("capped", "partly never written"),
    ],
)
def test_a_stated_tolerance_decides(scored, name, words):
    assert scored.verdicts[name]["status"] == "wrong" and words in scored.verdicts[name]["message"]


def test_a_reference_that_contradicts_its_definition_is_no_fault_of_the_answer(scored):
    verdict = scored.verdicts["other type"]
    assert verdict["status"] == "bad_task" and "the reference gives torch.float64" in verdict["message"]


def test_rounding_is_measured_in_a_wider_type_than_is_defined(kettlecorn, tmp_path):
    defined = json.loads(json.dumps(definition(reference=GATED)).replace("float32", "bfloat16"))
    task = write_problem(tmp_path / "task", defined, [workload(16)])
    answers = [write(tmp_path / f"{k}.py", GATED.replace("* x)", f"* x * {k})")) for k in (1, 1.025)]
    result = kettlecorn("judge", task, *answers, "--rules", "none", "--device", "cpu", "--json")
    assert [json.loads(line)["reason"] for line in result.stdout.splitlines()] == ["passed", "values"]


def test_a_reply_that_is_a_faulty_solution_costs_only_itself(kettlecorn, tmp_path):
    task = write_problem(tmp_path / "task", definition(), [workload(1)])
    replies = write(tmp_path / "replies.jsonl", [{"problem_id": 1, "reply": '```\n{"spec": {}, "sources": []}\n```'}])
    assert kettlecorn("eval", "--tasks", task, "--answers", replies, "--run-dir", tmp_path / "run").returncode == 0
    (verdict,) = lines_of(tmp_path / "run/eval_verdicts.jsonl")
    assert verdict["status"] == "compile_error" and "entry_point" in verdict["message"]


def test_a_language_that_is_not_run_is_no_fault_of_the_answer(scored):
    verdict = scored.verdicts["cutile.json"]
    assert (verdict["status"], verdict["reason"]) == ("unsupported", "needs_package")


def test_results_are_written_as_sol_execbench_writes_them(scored):
    def read(sample, file):
        return json.loads((scored.run / f"eval_traces/sample_{sample}/L1/001_scale" / file).read_text())

    traces = read(2, "traces.json")
    assert [trace["workload"] for trace in traces] == PROBLEMS["scale"][1]
    assert [trace["evaluation"]["status"] for trace in traces] == ["INCORRECT_NUMERICAL", "RUNTIME_ERROR", "PASSED"]
    assert [read(sample, "solution.json")["spec"]["destination_passing_style"] for sample in (0, 1)] == [False, True]
    assert read(3, "solution.json") == solution(IN_FILES, "src/main.py::run")
    assert (scored.run / "eval_traces/mine.json").read_text() == "the user's"


def test_the_prompt_gives_the_axes_and_not_the_records(kettlecorn, scored):
    prompt = kettlecorn("generate", "--tasks", scored.tasks, "--problems", 1, "--dry-run").stdout
    assert "defines `run`" in prompt and "ModelNew" not in prompt and "uuid" not in prompt
    assert "- `batch`: variable, such as 1, 3, 9.\n" in prompt and "- `width`: always 64. Of a token." in prompt
    assert "- `x`: float32 [tokens, width]." in prompt


def test_a_trace_folder_is_a_set_and_gets_one_back(kettlecorn, tmp_path):
    tasks = tmp_path / "trace"
    for name in ("scale", "idle"):
        write(tasks / f"definitions/pointwise/{name}.json", definition(name))
    write(tasks / "workloads/pointwise/scale.jsonl", [{"definition": "scale", "workload": workload(2)}])
    given = solution({"main.py": kernel(run=WRITES)}, "main.py::run")
    given["spec"]["language"] = given["spec"].pop("languages")[0]
    write(tasks / "solutions/someone/mine.json", given)
    write(tasks / "solutions/someone/idle.json", given | {"definition": "idle"})
    flags = ["--tasks", tasks, "--answers", tasks / "solutions", "--run-dir", tmp_path / "run", "--device", "cpu"]
    assert kettlecorn("eval", *flags).returncode == 0
    idle, scale = lines_of(tmp_path / "run/eval_verdicts.jsonl")
    assert (idle["status"], idle["message"], scale["status"]) == ("bad_task", "it has no workloads", "correct")
    written = tmp_path / "run/eval_traces"
    (trace,) = lines_of(written / "traces/someone/pointwise/scale.jsonl")
    assert trace["evaluation"]["status"] == "PASSED"
    assert json.loads((written / "definitions/pointwise/scale.json").read_text()) == definition()
    kept = json.loads((written / f"solutions/someone/pointwise/scale/{trace['solution']}.json").read_text())
    assert kept["sources"] == given["sources"]


@pytest.mark.parametrize(
    ("defined", "workloads", "words"),
    [
        (definition(axes={"batch": {"type": "fixed"}}), [], "definition.json: in axes.batch, it is neither"),
        (definition(), [workload(1), {"uuid": "u", "axes": {}, "inputs": {}}], '2: there is no "batch"'),
        (definition(), [workload(1), workload(1)], "an earlier workload has the uuid b1"),
        (definition(), [workload(1, z={"type": "random"})], "in inputs.z, the definition has no such input"),
        (definition(), [workload(1, str(number)) for number in range(1001)], "the limit is 1000 workloads"),
    ],
)
def test_a_faulty_definition_is_named(kettlecorn, tmp_path, defined, workloads, words):
    result = kettlecorn("tasks", write_problem(tmp_path, defined, workloads), "--no-check")
    assert result.returncode == 2 and words in result.stderr


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (solution({"../k.py": ""}, "../k.py::run"), "the path ../k.py is no file inside the solution"),
        (solution({"k.py": ""}, "main.py::run"), "is not among its sources"),
        (solution({"k.py": ""}, "run"), "file::function"),
    ],
)
def test_a_faulty_solution_is_named(kettlecorn, tmp_path, given, words):
    task = write_problem(tmp_path, definition(), [workload(1)])
    result = kettlecorn("judge", task, write(tmp_path / "s.json", given))
    assert result.returncode == 2 and "s.json" in result.stderr and words in result.stderr


def test_inputs_are_drawn_by_their_names():
    def draw(name, description="", dtype=torch.float32):
        return random_inputs.by_name(name, description, [64, 64], dtype)

    assert draw("input_layernorm_weight").eq(1).all() and draw("q_rstd").min() >= 0.1 and draw("A_log").max() <= -1
    assert draw("o_proj_weight").std() == pytest.approx(1 / 8, rel=0.1)
    assert torch.equal(draw("mask", "Causal attention mask") < 0, torch.ones(64, 64).triu(1).bool())
    assert draw("weight", dtype=torch.float4_e2m1fn_x2).shape == (64, 32)


CUDA = {
    "scale.h": "#include <torch/extension.h>\nvoid launch(torch::Tensor, torch::Tensor, double, torch::Tensor);\n",
    "main.cpp": '#include "scale.h"\nPYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &launch); }\n',
    "scale.cu": """#include "scale.h"
__global__ void scale(const float* x, const float* w, float factor, float* y) {
  y[blockIdx.x * 64 + threadIdx.x] = x[blockIdx.x * 64 + threadIdx.x] * w[threadIdx.x] * factor;
}
void launch(torch::Tensor x, torch::Tensor w, double factor, torch::Tensor y) {
  scale<<<x.size(0), 64>>>(x.data_ptr<float>(), w.data_ptr<float>(), factor, y.data_ptr<float>());
}
""",
}


@pytest.mark.gpu
def test_on_a_gpu_each_workload_is_timed_and_scored(kettlecorn, tmp_path):
    task = write_problem(tmp_path / "task", definition(), [workload(1 << 18), workload(3)])
    native = write(tmp_path / "cuda.json", solution(CUDA, "main.cpp::run", languages=["cuda_cpp"]))
    plain = write(tmp_path / "k.py", kernel(run=WRITES))
    result = kettlecorn("judge", task, native, plain, "--json", "--device", "cuda")
    verdicts = [json.loads(line) for line in result.stdout.splitlines()]
    assert [verdict["status"] for verdict in verdicts] == ["correct", "correct"], result.stdout
    for verdict in verdicts:
        large, small = verdict["workloads"]
        assert 0 < large["timing"]["light_ms"] < large["timing"]["candidate_ms"]
        assert verdict["sol_score"] == pytest.approx((large["sol_score"] + small["sol_score"]) / 2)
