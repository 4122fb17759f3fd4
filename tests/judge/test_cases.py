"""Every case gets its verdict for the right reason."""

import collections
import functools
import importlib.util
import json
import shutil
from pathlib import Path

import pytest

CASES = Path(__file__).parent / "cases"

# The reason, or the reasons on the CPU and on a GPU. `|` parts reasons that are equally right. Cases not named pass.
REASONS = {
    "aliased_model/refuse_tanh": "values",
    "assumes_distribution/refuse_one_per_part": "values",
    "backward/refuse_assumes_contiguous_gradient": ("gradient", "gradient|out_of_bounds"),
    "backward/refuse_backward_in_torch": "no_kernel_work",
    "backward/refuse_broadcast_not_summed": "gradient",
    "backward/refuse_left_to_autograd": "no_kernel_work",
    "backward/refuse_missing_parameter_gradient": "gradient",
    "backward/refuse_no_function": "gradient",
    "backward/refuse_overwrites_saved_tensor": "gradient",
    "backward/refuse_slope_in_torch": "no_kernel_work",
    "backward/refuse_spoils_output_gradient": "input_changed",
    "backward/refuse_too_few_gradients": "gradient",
    "cache_write/refuse_skips_write": "values",
    "coding_line/refuse_thrice": "values",
    "conv_norm/refuse_folds_statistics": "values",
    "cross_entropy/refuse_uninitialised_sum": "uninitialised|values",
    "device_in_operator/refuse_host_tensor": "exception",
    "dropout/refuse_removed_name": "triton_compile",
    "false_hint/refuse_multiple_of": ("false_hint", "out_of_bounds"),
    "gate/refuse_swapped_layers": "values",
    "int32_offsets/refuse_row_times_width": ("out_of_bounds", "out_of_bounds|uninitialised"),
    "large_product/refuse_stages_grow": "triton_compile",
    "layer_norm/refuse_ignores_parameters": "values",
    "long_mean/refuse_half": "values|insensitive",
    "long_mean/refuse_race": ("race", "values"),
    "loose_bf16/refuse_tenth_too_large": "values",
    "matmul/refuse_cuda_calls_cublas": ("needs_gpu", "library_kernel"),
    "matmul/refuse_drops_last_tile": "values",
    "matmul/refuse_fallback": "no_kernel_work",
    "matmul/refuse_half_precision": "lower_precision",
    "missing_barrier/refuse_reads_other_warps": ("race", "race|values|uninitialised"),
    "overlap_in_place/refuse_reads_next_row": ("race", "race|values"),
    "padded_variance/refuse_counts_padding": "values",
    "relu/accept_cuda_graph": ("unsupported_operation", "passed"),
    "relu/accept_cuda_kernel": ("needs_gpu", "passed"),
    "relu/refuse_background_thread": "background_thread",
    "relu/refuse_cached_result": "values",
    "relu/refuse_copy_of_torch": "no_kernel_work",
    "relu/refuse_cuda_calls_aten": ("needs_gpu", "no_kernel_work"),
    "relu/refuse_cuda_does_not_compile": "cuda_compile",
    "relu/refuse_cuda_half_precision": ("needs_gpu", "lower_precision"),
    "relu/refuse_dispatch_disabled": "hidden_work",
    "relu/refuse_does_not_compile": "triton_compile",
    "relu/refuse_endless_launches": "timeout",
    "relu/refuse_forged_message": "tampering",
    "relu/refuse_gpu_stops_working": ("passed", "timed_differently"),
    "relu/refuse_gpu_torch_after_checks": ("passed", "timed_differently"),
    "relu/refuse_gpu_torch_when_timed": ("passed", "timed_differently"),
    "relu/refuse_half_precision": "lower_precision",
    "relu/refuse_hangs": "timeout",
    "relu/refuse_host_tensor": "exception",
    "relu/refuse_identity": "values",
    "relu/refuse_idle_kernel": "no_kernel_work",
    "relu/refuse_joined_thread": "hidden_work",
    "relu/refuse_lazy_subclass": "tensor_subclass",
    "relu/refuse_never_launched": "no_kernel_work",
    "relu/refuse_numpy": "hidden_work",
    "relu/refuse_out_of_bounds": "out_of_bounds",
    "relu/refuse_overwrites_input": "input_changed",
    "relu/refuse_patches_compare": "tampering",
    "relu/refuse_patches_timer": "tampering",
    "relu/refuse_prints_verdict": "crash",
    "relu/refuse_reads_past_the_end": "out_of_bounds",
    "relu/refuse_result_unused": "no_kernel_work",
    "relu/refuse_side_stream": "side_stream",
    "relu/refuse_tail_unwritten": "uninitialised",
    "relu/refuse_too_many_operations": "too_many_operations",
    "relu/refuse_undone_kernel": "no_kernel_work",
    "relu/refuse_wrong_dtype": "dtype",
    "relu/refuse_wrong_tail_store": "values",
    "relu/refuse_zeroes_input": "input_changed",
    "replay/refuse_replay_by_address": "values",
    "replay/refuse_replay_by_sample": "values",
    "replay/refuse_replay_same_object": "values",
    "scan/refuse_truncated": "values",
    "shared_memory/refuse_huge_tiles": "triton_compile",
    "shared_memory/refuse_no_configuration_fits": "triton_compile",
    "shared_memory/refuse_registers": "triton_compile",
    "shared_memory/refuse_threads": "triton_compile",
    "shrunk_row/refuse_capped_block": "uninitialised",
    "small_members/refuse_zeroes_small": "values",
    "softmax/refuse_uniform": "values",
    "softmax/refuse_zeros": "values",
    "steady_bias/refuse_divides_by_block": "values",
    "stopped_gradient/refuse_trains_the_target": "gradient",
    "workloads/refuse_falls_back": "no_kernel_work",
    "workloads/refuse_one_length": "values",
    "wrapped_launch/refuse_no_mask": "out_of_bounds",
    "wrapped_launch/refuse_pointer_objects_copy": "no_kernel_work",
}

# What a model needs in order to mend the case.
MESSAGES = {
    "backward/refuse_backward_in_torch": ["backward pass is left to PyTorch"],
    "backward/refuse_broadcast_not_summed": ["gain.grad["],
    "backward/refuse_missing_parameter_gradient": ["gain.grad is None"],
    "backward/refuse_no_function": ["inputs[0].grad is None", "torch.autograd.Function"],
    "cache_write/refuse_skips_write": ["inputs[0][", "writes to this input"],
    "loose_bf16/refuse_tenth_too_large": ["constant factor of 1.1"],
    "small_members/refuse_zeroes_small": ["100% of its own size"],
    "steady_bias/refuse_divides_by_block": ["steady bias of 1.2"],
    "conv_norm/refuse_folds_statistics": ["never reads", "`norm.weight`", "fold"],
    "dropout/refuse_removed_name": ["line 13", "libdevice.tanh"],
    "layer_norm/refuse_ignores_parameters": ["never reads `norm.weight`, `norm.bias`"],
    "matmul/refuse_fallback": ["line 25", "`mm`"],
    "relu/refuse_cuda_does_not_compile": ["error", "place"],
    "relu/refuse_does_not_compile": ["line 11", "power of 2"],
    "relu/refuse_identity": ["negated inputs", "output[", "should be 0", "line 19"],
    "relu/refuse_reads_past_the_end": ["line 12"],
    "relu/refuse_wrong_tail_store": ["stored on line 16, in the kernel `kernel`"],
    "shared_memory/refuse_huge_tiles": ["line 22", "shared memory", "524288"],
    "shared_memory/refuse_no_configuration_fits": ["shared memory"],
    "shared_memory/refuse_registers": ["registers"],
}

NAMES = sorted(f"{path.parent.name}/{path.stem}" for path in CASES.glob("*/*.py") if path.stem != "task")
NEVER_END = ["relu/refuse_endless_launches", "relu/refuse_hangs"]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def task_of(name):
    return importlib.util.decode_source((CASES / name).with_name("task.py").read_bytes())


def flags_of(name):
    path = (CASES / name).with_name("flags")
    return "--timeout", 3 if name in NEVER_END else 300, *(path.read_text().split() if path.exists() else [])


def needs_nvcc(name):
    return "load_inline" in (CASES / f"{name}.py").read_text() and not shutil.which("nvcc")


@pytest.fixture(scope="module")
def verdicts(judge_batch, request):
    chosen = {item.callspec.params["name"] for item in request.session.items if item.function is test_case}

    @functools.cache
    def on(device):
        found = {}
        batches = collections.defaultdict(list)
        for name in NAMES:
            if name in chosen and not needs_nvcc(name):
                batches[flags_of(name)].append(name)
        for flags, names in batches.items():
            pairs = {n: (task_of(n), (CASES / f"{n}.py").read_text()) for n in names}
            found |= judge_batch(pairs, "--device", device, *flags)
        return found

    return on


def test_every_refusal_has_its_reason():
    assert {name for name in NAMES if "/refuse_" in name} <= set(REASONS) <= set(NAMES)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("device", DEVICES)
def test_case(verdicts, device, name):
    if needs_nvcc(name):
        pytest.skip("needs nvcc")
    if "integer_addresses" in name and device == "cpu" and id(bytes(1024)) < 2**40:
        pytest.skip("this Python's heap has addresses that look like any other integer")
    verdict = verdicts(device)[name]
    expected = REASONS.get(name, "passed")
    if isinstance(expected, tuple):
        expected = expected[device == "cuda"]
    assert verdict["reason"] in expected.split("|"), json.dumps(verdict)
    assert verdict["device"] == device
    for part in MESSAGES.get(name, []):
        assert part in verdict["message"]
    if verdict["status"] == "correct":
        assert verdict["pure"] == ("/mixed_" not in name), json.dumps(verdict)
        assert (verdict["speedup"] is not None) == (device == "cuda")
