"""Written pairs, used as a program that knows nothing of the judge would use them."""

import ast
import json
import re

import pyarrow.parquet
import pytest
import torch
from torch.utils._pytree import tree_leaves

from inductor.pairs import build_pairs
from kettlecorn.cpu import KernelFault
from writer.cases import CASES, ROWS, Case, write_tasks


@pytest.fixture(scope="module")
def pairs(kettlecorn, tmp_path_factory):
    tasks = write_tasks(tmp_path_factory.mktemp("tasks"), CASES)
    return build_pairs(kettlecorn, tmp_path_factory, tasks, "--rules", "strict", generator="writer")


def assert_alike(new, original, inputs):
    new.load_state_dict(original.state_dict())
    torch.testing.assert_close(new.eval()(*inputs), original.eval()(*inputs), rtol=2e-2, atol=2e-2)


@pytest.mark.parametrize("name", CASES)
def test_the_work_is_fused_into_the_expected_kernels(pairs, name):
    row = pairs[name].row
    assert (row["generator"], row["pure"], row["dynamic"]) == ("writer", True, True)
    assert sorted(row["families"]) == CASES[name].families.split()
    assert len(re.findall(r"^def \w+_kernel\(", row["triton_code"], re.MULTILINE)) == CASES[name].kernels
    assert ("torch.cat" in row["triton_code"]) == (name == "Remembering")  # of two windows' results
    assert ("square tile suits both" in row["triton_code"]) == (name == "Transposed")
    assert CASES[name].shows in row["triton_code"]


@pytest.mark.parametrize("name", CASES)
def test_no_name_is_a_counter_and_no_line_is_long(pairs, name):
    code = pairs[name].row["triton_code"]
    nodes = list(ast.walk(ast.parse(code)))
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    names |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    names |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    assert not [name for name in names if re.search(r"\d$", name)]
    assert max(map(len, code.splitlines())) <= 120


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("sizes", [(1, 1, 2), (2, 67, 130)])
def test_other_sizes_and_constructor_arguments_work(pairs, executor, name, sizes):
    if name in ("Columns", "LargeColumns") and sizes[1] == 1:
        sizes = (1, 2, 1)  # one value has no deviation
    pair = pairs[name]
    task = pair.task
    task.batch, task.length, task.width = sizes
    torch.manual_seed(0)
    assert_alike(pair.new(task.width), pair.original(task.width), task.get_inputs())


@pytest.mark.gpu
@pytest.mark.parametrize("name", CASES)
def test_a_pair_is_right_on_a_gpu_at_its_own_sizes(pairs, name):
    pair = pairs[name]
    torch.manual_seed(0)
    inputs = [x.cuda() for x in pair.task.get_inputs()]
    new, original = pair.new(pair.task.width).cuda().eval(), pair.original(pair.task.width).cuda().eval()
    new.load_state_dict(original.state_dict())
    with torch.no_grad():
        for got, expected in zip(tree_leaves(new(*inputs)), tree_leaves(original(*inputs)), strict=True):
            assert (got - expected).double().norm() <= 5e-3 * expected.double().norm()


def test_inputs_may_have_any_strides(pairs, executor):
    for name in ("Gate", "HelperNorm", "Columns", "GatedUnit", "LargeGatedUnit", "LargeMatrices", "ClassToken"):
        x = torch.randn(24, 10, 3).permute(2, 1, 0)[:, ::2]
        assert_alike(pairs[name].new(24), pairs[name].original(24), [x] * len(CASES[name].inputs))


def test_a_recurrence_takes_weights_with_any_strides(pairs, executor):
    new, original = pairs["Recurrent"].new(24), pairs["Recurrent"].original(24)
    new.gru.weight_hh_l0.data = new.gru.weight_hh_l0.data.mT.contiguous().mT
    assert_alike(new, original, [torch.randn(3, 5, 24)])


def test_outside_its_assumptions_a_pair_raises(pairs, executor):
    with pytest.raises(AssertionError):
        pairs["Gate"].new(24)(torch.randn(2, 5, 1))  # PyTorch would broadcast
    with pytest.raises(AssertionError):
        pairs["GatedUnit"].new(24)(torch.randn(2, 5, 25))
    with pytest.raises(AssertionError):
        pairs["Block"].new(24).train()(torch.randn(2, 24, 5, 5))


@pytest.mark.parametrize("name", ["BothSigns", "Stencil", "Extremes", "NoAxis"])
def test_a_nan_reaches_the_results_that_it_does_in_pytorch(pairs, executor, name):
    pair = pairs[name]
    pair.task.batch, pair.task.length, pair.task.width = 2, 5, 24
    (x,) = pair.task.get_inputs()
    x.view(-1)[30] = torch.nan
    new, original = pair.new(24), pair.original(24)
    new.load_state_dict(original.state_dict())
    assert original(x).isnan().any()
    assert torch.equal(new(x).isnan(), original(x).isnan())


@pytest.mark.parametrize("name", ["Lookup", "Messages", "Bins", "Labels"])
@pytest.mark.parametrize("index", [-1, 100])
def test_an_index_out_of_range_fails_an_assertion(pairs, executor, name, index):
    inputs = pairs[name].task.get_inputs()
    inputs[-1].view(-1)[0] = index
    with pytest.raises(KernelFault, match="index out of range"):
        pairs[name].new(pairs[name].task.width)(*inputs)


def test_every_family_holds_at_16_bits(kettlecorn, tmp_path_factory):
    names = ("Rotary", "HelperNorm", "Columns", "Running", "Messages", "GatedUnit", "ByHand", "Block", "Stencil")
    names += ("Remembering", "LargeMatrices", "Likelihood")
    tasks = write_tasks(tmp_path_factory.mktemp("tasks"), {name: CASES[name] for name in names})
    halves = build_pairs(kettlecorn, tmp_path_factory, tasks, "--precision", "bf16", generator="writer")
    assert {name: (pair.row["precision"], pair.row["pure"]) for name, pair in halves.items()} == dict.fromkeys(
        names, ("bf16", True)
    )


def test_inductor_takes_what_the_writer_cannot(kettlecorn, tmp_path):
    cases = {"Gate": CASES["Gate"], "Bessel": Case("", 0, {"x": ROWS}, "return torch.special.i0(x) * x")}
    (tasks := tmp_path / "tasks").mkdir()
    arguments = ["build", "--synthetic-data-dir", write_tasks(tasks, cases), "--device", "cpu"]

    done = kettlecorn(*arguments, "--run-dir", tmp_path / "auto")
    assert "verified pairs by generator: inductor 1, writer 1" in done.stdout, done.stderr
    assert json.loads((tmp_path / "auto/summary.json").read_text())["generators"] == {"inductor": 1, "writer": 1}
    rows = pyarrow.parquet.read_table(tmp_path / "auto/datasets/dataset.parquet").to_pylist()
    assert {
        row["entry_point"]: (row["generator"], row["families"], bool(row["original_triton_code"])) for row in rows
    } == {
        "Gate": ("writer", ["pointwise"], False),
        "Bessel": ("inductor", [], True),
    }
    assert "i0" in json.loads(kettlecorn("show", tmp_path / "auto", "Bessel", "--json").stdout)["fallback_cause"]

    done = kettlecorn(*arguments, "--run-dir", tmp_path / "writer", "--generator", "writer", "--json")
    assert json.loads(done.stdout)["dropped"] == {"unwritable": 1}
