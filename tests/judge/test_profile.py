"""`--profile` names the cause of kernels that are slow in known ways. Their tasks are plain functions."""

import shutil

import pytest

from kettlecorn.worker.judge import ncu

HEAD = "import torch\nimport triton\nimport triton.language as tl\n\n"
DOUBLE = """
import torch

rows = {rows}


def double(x):
    return x * 2


def get_inputs():
    return [torch.randn(rows, 512)]
"""
PRODUCT = """
import torch


def product(a, b):
    return a @ b


def get_inputs():
    return [torch.randn(256, 256), torch.randn(256, 256)]
"""
DOUBLING = """
@triton.jit
def kernel(x, out, rows, STEPS: tl.constexpr, BLOCK: tl.constexpr):
    for step in range(STEPS):
        i = (tl.program_id(0) * STEPS + step) * BLOCK + tl.arange(0, BLOCK)
        at = {at}
        y = tl.load(x + at)
        tl.store(out + at, {result})


def double(x):
    out = torch.empty_like(x)
    kernel[(x.numel() // {block} // {steps},)](x, out, len(x), {steps}, {block}, num_warps={warps})
    return out
"""
MULTIPLYING = """
@triton.jit
def kernel(a, b, out, TILE: tl.constexpr):
    m = tl.program_id(0) * TILE + tl.arange(0, TILE)
    n = tl.program_id(1) * TILE + tl.arange(0, TILE)
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, 256, 16):
        k = start + tl.arange(0, 16)
        left, right = tl.load(a + m[:, None] * 256 + k[None, :]), tl.load(b + k[:, None] * 256 + n[None, :])
        total += tl.dot(left, right, input_precision="ieee")
    tl.store(out + m[:, None] * 256 + n[None, :], total)


def product(a, b):
    out = torch.empty_like(a)
    kernel[(16, 16)](a, b, out, 16)
    return out
"""


def doubling(rows=512, at="i", result="y * 2", block=1024, steps=1, warps=4):
    answer = DOUBLING.format(at=at, result=result, block=block, steps=steps, warps=warps)
    return DOUBLE.format(rows=rows), HEAD + answer


CASES = {
    "uncoalesced": doubling(at="i % rows * 512 + i // rows", block=512),
    "spills": doubling(rows=32, block=16384, warps=1, result="tl.where(tl.max(y) > -1e30, y * 2, 0.0)"),
    "few_programs": doubling(steps=128),
    "small_programs": doubling(block=16),
    "no_tensor_cores": (PRODUCT, HEAD + MULTIPLYING),
    "memory": doubling(rows=1 << 17),
}


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def verdicts(request, judge_batch):
    return judge_batch(CASES, "--profile", "--device", request.param)


@pytest.mark.parametrize("cause", CASES)
def test_the_cause_is_named(verdicts, cause):
    verdict = verdicts[cause]
    assert verdict["status"] == "correct", verdict["message"]
    assert [kernel["limit"] for kernel in verdict["profile"] or []] == [cause], (verdict["profile"], verdict["notes"])


def test_the_counts_are_those_of_the_full_size(verdicts):
    (kernel,) = verdicts["memory"]["profile"]
    assert kernel["bytes"] == kernel["least_bytes"] == 2**17 * 512 * 8 and kernel["wasted_bytes"] == 0
    assert kernel["programs"] == 2**16 and kernel["spilled_bytes"] == 0 and kernel["occupancy"] == 1
    assert kernel["time_share"] == (1 if verdicts["memory"]["device"] == "cuda" else None)


def test_the_sentence_says_where_and_how_much(verdicts):
    (kernel,) = verdicts["uncoalesced"]["profile"]
    assert "uses only 12% of the 32-byte sectors that it touches, mostly on line 11:" in kernel["sentence"]


IN_CUDA = '''
from torch.utils.cpp_extension import load_inline

SOURCE = """
__global__ void down_columns(const float* x, float* out, int rows) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, at = i % rows * 512 + i / rows;
  out[at] = x[at] * 4;
}

__global__ void along_rows(const float4* x, float4* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float4 y = x[i];
  out[i] = {y.x / 2, y.y / 2, y.z / 2, y.w / 2};
}

torch::Tensor twice(torch::Tensor x) {
  auto step = torch::empty_like(x), out = torch::empty_like(x);
  down_columns<<<x.numel() / 256, 256>>>(x.data_ptr<float>(), step.data_ptr<float>(), x.size(0));
  along_rows<<<x.numel() / 1024, 256>>>((float4*)step.data_ptr(), (float4*)out.data_ptr());
  return out;
}
"""
double = load_inline("twice", "torch::Tensor twice(torch::Tensor x);", SOURCE, functions=["twice"]).twice
'''


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("ncu"), reason="needs ncu")
def test_ncu_counts_cuda_kernels(judge_batch):
    verdict = judge_batch({"cuda": (DOUBLE.format(rows=1 << 15), IN_CUDA)}, "--profile")["cuda"]
    assert verdict["status"] == "correct" and not verdict["notes"], verdict
    slow, fast = verdict["profile"]
    assert (slow["name"], slow["limit"], fast["name"]) == ("down_columns", "uncoalesced", "along_rows")
    assert slow["time_share"] > 0.6 and fast["bytes"] == pytest.approx(2**15 * 512 * 8, rel=0.05)


def test_the_log_of_ncu_is_read():
    log = '==PROF== Connected\n"ID","Kernel Name","a.sum"\n"","","byte"\n"0","copy<1, 2>","1,433,856.5"\n'
    assert ncu.read_log(log, ["a.sum"]).launches == [ncu.ProfiledLaunch("copy<1, 2>", {"a.sum": 1433856.5})]
    assert ncu.read_log(log + "==ERROR== ERR_NVGPUCTRPERM\n", ["a.sum"]) == ncu.Profiled([], "ERR_NVGPUCTRPERM")
