import math

import pytest

import kettlecorn as api

pytestmark = pytest.mark.gpu

TASK = """import torch

class Model(torch.nn.Module):
    def forward(self, x):
        return torch.relu(x * 2 + 1)

def get_inputs():
    return [torch.rand(4096, 4096)]

def get_init_inputs():
    return []
"""

ANSWER = """import torch
import triton
import triton.language as tl

@triton.jit
def kernel(source, target, count, spins, BLOCK: tl.constexpr):
    for start in range(tl.program_id(0) * BLOCK, count, tl.num_programs(0) * BLOCK):
        index = start + tl.arange(0, BLOCK)
        x = tl.load(source + index, mask=index < count)
        for _ in range(spins):
            x = tl.sin(x)
        tl.store(target + index, tl.maximum(x * 2 + 1, 0.0), mask=index < count)

class ModelNew(torch.nn.Module):
    def forward(self, x):
        out = torch.empty_like(x)
        kernel[({programs},)](x, out, x.numel(), {spins}, BLOCK=1024)
        return out
"""


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    task = tmp_path_factory.mktemp("tasks") / "fused.py"
    task.write_text(TASK)
    with api.Judge(tasks=task, device="cuda", no_store=True, timeout=120, jobs=4) as started:
        yield started


def test_a_faster_kernel_is_paid_more(judge):
    with api.Env(judge) as env:
        env.reset()
        steps = [env.step(ANSWER.format(programs=programs, spins=0)) for programs in (8, 256, 16384)]
    print([(step.best_reward, step.speedup, step.verdict.timing) for step in steps])
    assert [step.stage for step in steps] == ["timed"] * 3
    slow, middling, fast = (step.best_reward for step in steps)
    assert sum(step.reward for step in steps) == pytest.approx(fast)
    assert slow == pytest.approx(0.1) and slow < middling < fast
    assert fast == pytest.approx(0.3 + math.log2(steps[2].verdict.timing.speedup_low))
    assert len({step.verdict.timing.reference_ms for step in steps}) == 1


def test_repeating_an_answer_earns_nothing(judge):
    answer = ANSWER.format(programs=16384, spins=0)
    with api.Env(judge) as env:
        env.reset()
        rewards = [env.step(code).reward for code in (answer, answer, answer + "# again", answer + "unused = 1")]
    assert rewards[0] > 0.3 and rewards[1:] == [0, 0, 0]


def test_a_kernel_that_hangs_gives_the_gpu_up_long_before_its_timeout(judge):
    hung, right = judge.judge_many(("fused", ANSWER.format(programs=4096, spins=spins)) for spins in (10**7, 0))
    print(hung.verdict.message, right.speedup)
    assert hung.verdict.status == "timeout" and "held the GPU" in hung.verdict.message
    assert right.speedup > 1


def test_a_long_call_that_keeps_launching_is_not_taken_to_hang(judge):
    launch = "        kernel[(4096,)](x, out, x.numel(), 0, BLOCK=1024)\n"
    warm_up = f"""        for _ in range(0 if hasattr(self, "warm") else 80):
            self.warm = __import__("time").sleep(0.1)
    {launch}"""
    result = judge.judge("fused", ANSWER.format(programs=4096, spins=0).replace(launch, warm_up + launch))
    assert result.stage == "timed", result.feedback
