"""Builds pairs from tasks/, and then uses them as a program that knows nothing of the judge would."""

import ast
import inspect
import json
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch.utils._pytree import tree_flatten, tree_map_only

from inductor.pairs import build_pairs
from kettlecorn import cpu

TASKS = Path(__file__).parent / "tasks"
NAMES = sorted(path.stem.title().replace("_", "") for path in TASKS.glob("*.py"))


@pytest.fixture(scope="module")
def pairs(kettlecorn, tmp_path_factory):
    return build_pairs(kettlecorn, tmp_path_factory, TASKS)


def assert_close(got, expected):
    """Within what TF32 products allow."""
    for mine, theirs in zip(tree_flatten(got)[0], tree_flatten(expected)[0], strict=True):
        is_float = torch.is_tensor(theirs) and theirs.is_floating_point()
        scale = float(theirs.nan_to_num(0, 0, 0).square().mean().sqrt()) if is_float else 0
        torch.testing.assert_close(mine, theirs, atol=1e-3 + 1e-2 * scale, rtol=1e-2 * is_float, check_device=False)


def strided(tensor):
    """The same values, neither contiguous nor at the start of their storage."""
    return torch.stack([tensor, tensor], -1)[..., 1]


def parameters_of(function):
    return [(one.name, one.kind, one.default) for one in inspect.signature(function).parameters.values()]


def run(model, inputs):
    torch.manual_seed(2)
    leaves, _ = tree_flatten(result := model(*inputs))
    return leaves, repr(tree_map_only(torch.Tensor, lambda _: "tensor", result))


@pytest.mark.parametrize("name", NAMES)
def test_a_candidate_stands_in_for_its_original(pairs, name, executor):
    pair = pairs[name]
    original, new = pair.build(pair.original), pair.build(pair.new)
    assert list(new.state_dict()) == list(original.state_dict())
    assert inspect.signature(pair.new.forward) == inspect.signature(pair.original.forward)
    assert parameters_of(pair.new.__init__) == parameters_of(pair.original.__init__)

    for tensor in original.state_dict().values():
        if tensor.is_floating_point():
            tensor.add_(torch.rand_like(tensor) / 4)
    new.load_state_dict(original.state_dict())
    inputs = pair.task.get_inputs()
    strided_inputs = tree_map_only(torch.Tensor, strided, inputs)
    expected, expected_structure = run(original, inputs)
    got, structure = run(new, strided_inputs)
    assert structure == expected_structure
    assert_close(got, expected)
    tensors = [[x for x in tree_flatten(tree)[0] if torch.is_tensor(x)] for tree in (strided_inputs, inputs)]
    torch.testing.assert_close(*tensors)


def test_only_operators_without_a_triton_form_are_left_to_pytorch(pairs):
    assert sorted(name for name, pair in pairs.items() if not pair.row["pure"]) == ["Library"]


def test_only_models_that_fix_their_sizes_give_fixed_pairs(pairs):
    assert sorted(name for name, pair in pairs.items() if not pair.row["dynamic"]) == ["InPlace", "Structures"]
    with pytest.raises(ValueError, match=r"x must have shape \(4, 6\) and torch.float32, not \(5, 6\)"):
        pairs["InPlace"].new()(torch.ones(5, 6))


LARGE = """
import torch

batch_size = {batch}
length = {length}


class Model(torch.nn.Module):
    def forward(self, x):
        return {result}


def get_inputs():
    return [torch.randn(batch_size, length)]


def get_init_inputs():
    return []
"""


@pytest.mark.parametrize(
    ("result", "batch", "length", "reason"),
    [("x + 1, x.shape", 4096, 65536, "too_large"), ("x * len(x[0]) + 1", 64, 1 << 21, "runtime_error")],
    ids=["only the fixed form", "a more general form's failure is kept"],
)
def test_no_pair_is_fixed_at_sizes_other_than_its_tasks(kettlecorn, tmp_path, result, batch, length, reason):
    (tmp_path / "tasks").mkdir()
    (tmp_path / "tasks/large.py").write_text(LARGE.format(result=result, batch=batch, length=length))
    arguments = ["--synthetic-data-dir", tmp_path / "tasks", "--device", "cpu", "--generator", "inductor", "--json"]
    done = kettlecorn("build", *arguments, "--run-dir", tmp_path / "run")
    assert json.loads(done.stdout)["dropped"] == {reason: 1}


# A pair, shapes of its inputs, and the error for those that it must refuse.
OTHER_SHAPES = [
    ("Affine", [(1, 12)], None),
    ("Affine", [(2, 12)], None),
    ("Affine", [(1031, 12)], None),
    ("Stack", [(17, 3, 9, 11)], None),
    ("Stack", [(1, 3, 9, 11)], None),
    ("Attention", [(2, 70, 12)], None),
    ("Attention", [(1, 70, 12)], None),
    ("Attention", [(2, 1, 12)], r"x.shape\[1\] >= 2"),
    ("Pooling", [(5, 3, 13, 17)], None),
    ("Pooling", [(5, 3, 14, 17)], r"must have shape \(5, 3, 13, 17\)"),
    ("Reductions", [(3, 2), (2, 40)], None),
    ("Reductions", [(7, 3001), (1300, 40)], None),
    ("Upsampling", [(1, 4, 2, 2), (1, 4, 4, 4)], None),
    ("Upsampling", [(5, 4, 9, 33), (5, 4, 18, 66)], None),
    ("Upsampling", [(5, 4, 9, 33), (5, 4, 18, 65)], r"skip must have shape \(5, 4, 18, 66\)"),
    ("Upsampling", [(5, 4, 9, 33), (4, 4, 18, 66)], r"skip must have shape \(5, 4, 18, 66\)"),
    ("Upsampling", [(2, 5, 3, 3), (2, 4, 6, 6)], r"x must have shape \(2, 4, 3, 3\)"),
    ("Branches", [(2, 8, 6)], None),
    ("Branches", [(9, 40, 6)], None),
    ("Branches", [(9, 44, 6)], r"x.shape\[1\] <= 40"),
    ("Branches", [(9, 14, 6)], r"x.shape\[1\] % 4"),
    ("Branches", [(9, 12, 7)], r"x must have shape \(9, 12, 6\)"),
    ("Squeezes", [(2, 6)], None),
    ("Squeezes", [(1, 6)], r"x.shape\[0\] >= 2"),
    ("Configured", [(2, 300, 12)], None),
    ("Configured", [(1, 300, 12)], r"x.shape\[0\] >= 2"),
    ("Deceptive", [(7, 6)], None),
    ("Deceptive", [(7, 3)], r"x must have shape \(7, 6\)"),
]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("name", "shapes", "refusal"), OTHER_SHAPES)
def test_at_another_shape_a_candidate_is_right_or_refuses(pairs, name, shapes, refusal, device, request):
    if device == "cpu":
        request.getfixturevalue("executor")
    pair = pairs[name]
    original, new = pair.build(pair.original), pair.build(pair.new).to(device)
    torch.manual_seed(0)
    inputs = [torch.randn(shape) for shape in shapes]
    moved = [x.to(device) for x in inputs]
    with torch.no_grad():
        if refusal:
            with pytest.raises(ValueError, match=refusal):
                new(*moved)
        else:
            assert_close(new(*moved), original(*inputs))


@pytest.mark.parametrize("name", NAMES)
def test_a_candidate_imports_only_torch_triton_and_the_standard_library(pairs, name):
    code = pairs[name].row["triton_code"]
    nodes = list(ast.walk(ast.parse(code)))
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    assert {module.split(".")[0] for module in modules} - sys.stdlib_module_names == {"torch", "triton"}
    assert not re.findall(r"torch[\w.]*\._\w+|autotune|heuristics|/tmp", code)
    assert "get_inputs" not in code


def test_every_function_of_a_candidate_is_used(pairs):
    for pair in pairs.values():
        tree = ast.parse(pair.row["triton_code"])
        read = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        assert {node.name for node in tree.body if isinstance(node, ast.FunctionDef)} <= read


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda new: new(12)(torch.ones(6, 13)), r"x must have shape \(6, 12\) and torch.float32, not \(6, 13\)"),
        (lambda new: new(12)(torch.ones(2, 6, 12)), r"x must have 2 dimensions, not shape \(2, 6, 12\)"),
        (lambda new: new(12)(torch.ones(0, 12)), r"x.shape\[0\] >= 1"),
        (lambda new: new(12)(torch.ones(12).expand(2**28, 12)), r"12\*x.shape\[0\] <= 2147483647"),
        (lambda new: new(12)(torch.ones(5, 12).half()), "x must .* not .* torch.float16"),
        (lambda new: new(12).double()(torch.ones(5, 12)), "b must .* not .* torch.float64"),
        (lambda new: new(12)(torch.ones(5, 12), 0.5), "shift must be 0.25, not 0.5"),
        (lambda new: new(12)(torch.ones(5, 12), mask=torch.ones(5)), "mask must be None"),
        (lambda new: new(12, scale=2), r"\(width, scale\) must be \(12, 1.5\), not \(12, 2\)"),
    ],
)
def test_a_candidate_refuses_what_it_was_not_made_for(pairs, use, message):
    with pytest.raises(ValueError, match=message):
        use(pairs["Affine"].new)


def test_a_candidate_refuses_other_objects_settings_and_inherited_arguments(pairs):
    configured, inherits = pairs["Configured"].new, pairs["Inherits"].new
    right, other = (SimpleNamespace(attention=SimpleNamespace(heads=heads), width=12) for heads in (2, 3))
    with pytest.raises(
        ValueError, match=r"\(config.attention.heads, config.width, act\) must be \(2, 12, .*not \(3, 12"
    ):
        configured(other)
    with pytest.raises(ValueError, match="GELU"):
        configured(right, torch.nn.GELU)
    with pytest.raises(ValueError, match="doubled must be True"):
        configured(right)(torch.ones(3, 5, 12))
    with pytest.raises(ValueError, match=r"must be \(4, 8, 3, 1, 0, .*not \(4, 8, 3, 1, 1, "):
        inherits(4, 8, 3, padding=1)
    with pytest.raises(ValueError, match="must be 'Softsign', not 'Tanh'"):
        pairs["Wraps"].new(torch.nn.Tanh())


def test_a_candidate_takes_any_device_and_changes_that_its_kernels_do_not_read(pairs, executor):
    configured = pairs["Configured"]
    config = configured.task.get_init_inputs()[0][0]
    assert configured.new(config, place="meta").gain.is_meta
    assert pairs["Inherits"].new(4, 8, 3, device="meta").weight.is_meta
    assert configured.new(config).eval().train().eval()(torch.ones(3, 5, 12)).shape == (3, 2, 6)


def test_the_judge_tells_apart_weights_that_were_made_from_one_tensor(pairs, judge_batch):
    task, code = pairs["Configured"].row["python_code"], pairs["Configured"].row["triton_code"]
    versions = {"intact": code, "confused": re.sub(r"self\.log_deviation\b", "self.mean", code)}
    verdicts = judge_batch({name: (task, text) for name, text in versions.items()}, "--device", "cpu")
    assert [verdict["status"] for verdict in verdicts.values()] == ["correct", "wrong"]


def test_the_judge_refuses_a_damaged_pair(pairs, kettlecorn, tmp_path):
    row = pairs["Affine"].row
    code = row["triton_code"]
    versions = {
        "intact": code,
        "swapped_weights": code.replace("self.b, self.w]", "self.w, self.b]"),
        "changed_constant": code.replace("1.5, tl.float32", "1.6, tl.float32"),
        "dropped_store": re.sub(r" *tl\.store\(.*\n", "", code),
    }
    assert len(set(versions.values())) == len(versions)
    for name, text in {"task": row["python_code"], **versions}.items():
        (tmp_path / f"{name}.py").write_text(text)
    done = kettlecorn("judge", *(tmp_path / f"{name}.py" for name in ["task", *versions]), "--json", "--device", "cpu")
    statuses = [json.loads(line)["status"] for line in done.stdout.splitlines()]
    assert statuses[:3] == ["correct", "wrong", "wrong"]
    assert statuses[3] in ("wrong", "rejected", "runtime_error")


def test_kernels_compile_for_an_h100(pairs, executor):
    cpu.enable(target_check=True)
    for name in ("Stack", "Products"):
        pair = pairs[name]
        inputs = pair.task.get_inputs()
        assert_close(pair.build(pair.new)(*inputs), pair.build(pair.original)(*inputs))


@pytest.mark.gpu
@pytest.mark.parametrize("name", NAMES)
def test_a_candidate_matches_its_original_on_a_gpu(pairs, name):
    """Some originals run only on the CPU. One that draws random numbers must draw them where its candidate does."""
    pair = pairs[name]
    inputs = pair.task.get_inputs()
    moved = tree_map_only(torch.Tensor, torch.Tensor.cuda, inputs)
    draws = any("rand" in op for op in pair.row["ops"])
    original = pair.build(pair.original)
    with torch.no_grad(), torch.backends.cudnn.flags(allow_tf32=False):
        got = run(pair.build(pair.new).cuda(), moved)[0]
        expected = (run(original.cuda(), moved) if draws else run(original, inputs))[0]
    assert_close(got, expected)
