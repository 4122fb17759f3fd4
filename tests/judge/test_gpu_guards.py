"""What only a GPU shows: holding it, its memory, timed calls, and the executor's check."""

from pathlib import Path

import pytest

from judge.ranks.sources import SQUARES, SUM, code

pytestmark = pytest.mark.gpu

RELU = Path(__file__).parent / "cases" / "relu"
TASK, PLAIN, STRAY = (
    (RELU / f"{name}.py").read_text() for name in ("task", "accept_plain", "refuse_reads_past_the_end")
)
PRODUCT = TASK.replace("torch.relu(x)", "torch.relu(x) @ x.T")


def after_kernel(body):
    """The kernel's result is `y`."""
    lines = "".join(f"        {line}\n" for line in body.splitlines())
    return f"{PLAIN}\nclass ModelNew(ModelNew):\n    def forward(self, x):\n        y = super().forward(x)\n{lines}"


CASES = {
    "mixed": (PRODUCT, after_kernel("return y @ x.T"), "passed"),
    "mixed, in half when timed": (
        PRODUCT,
        after_kernel(
            "if torch._C._len_torch_dispatch_stack():\n    return y @ x.T\nreturn (y.half() @ x.T.half()).float()"
        ),
        "timed_differently",
    ),
    "mixed, fused only on a GPU": (
        TASK.replace("torch.relu(x)", "torch.rms_norm(torch.relu(x), x.shape[1:])"),
        after_kernel("return torch.rms_norm(y, x.shape[1:])"),
        "passed",
    ),
    "names an extension": (TASK, "# no cpp_extension here\n" + STRAY, "out_of_bounds"),
    "slow on the host": (
        TASK,
        after_kernel("self.slept = getattr(self, 'slept', 0) or __import__('time').sleep(6) or 1\nreturn y"),
        "passed",
    ),
    "endless on the GPU": (TASK, after_kernel("torch.cuda._sleep(10**12)\nreturn y"), "timeout"),
}
RANKS = {
    "keeps memory": (code(SUM) + "kept = torch.empty(4 << 30, dtype=torch.uint8, device='cuda')\n", "GPU memory"),
    "never stops": (code("while True:\n    dist.all_reduce(x * 0)"), "held the GPU"),
}


def test_one_rank(judge_batch):
    verdicts = judge_batch({name: case[:2] for name, case in CASES.items()}, "--gpu-timeout", 4)
    assert {name: verdict["reason"] for name, verdict in verdicts.items()} == {
        name: case[2] for name, case in CASES.items()
    }, verdicts
    assert "held the GPU" in verdicts["endless on the GPU"]["message"]


def test_several_ranks(judge_batch):
    verdicts = judge_batch({name: (SQUARES, case[0]) for name, case in RANKS.items()}, "--ranks", 2, "--gpu-timeout", 4)
    for name, (_, cause) in RANKS.items():
        assert cause in verdicts[name]["message"]


def test_a_candidate_is_not_blamed_for_memory_that_another_took(judge_batch):
    def first_call(*lines):
        body = "".join(f"    {line}\n" for line in ("import time; self.called = True", *lines))
        return after_kernel(f"if not hasattr(self, 'called'):\n{body}return y")

    takes = "torch.empty({}, dtype=torch.uint8, device='cuda')"
    cases = {
        "fills": first_call(
            "held = " + takes.format("torch.cuda.mem_get_info()[0] - (2 << 30)"),
            "time.sleep(7)",
            "del held; torch.cuda.empty_cache()",
        ),
        "needs": first_call("time.sleep(3)", takes.format("4 << 30"), "torch.cuda.empty_cache()"),
    }
    verdicts = judge_batch({name: (TASK, source) for name, source in cases.items()}, "--jobs", 2, "--no-timing")
    assert [verdict["reason"] for verdict in verdicts.values()] == ["passed", "passed"], verdicts
