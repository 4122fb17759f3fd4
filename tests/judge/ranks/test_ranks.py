"""Multi-rank tasks on two CPU ranks: one run of the judge, shared by the tests."""

import socket

import pytest

from judge.ranks.sources import FROM_ROOT, GATHER, NESTED, RING, SQUARES, SUM, UNAWAITED, UNAWAITED_TASK, code

# What NCCL would give, with no help from a collective: every rank can compute every rank's input.
ANSWERS = """
rank = dist.get_rank()
a, b = x + 0, x + 1
own = (a, b)[rank]
def exchanged():
    parts = [x.new_empty(1 + rank), x.new_empty(1 + rank)]
    dist.all_to_all(parts, [own[:1], own[1:3]])
    uneven = [x.new_empty(2), x.new_empty(3)]
    dist.all_gather(uneven, own[: 2 + rank])
    stacked, mean, reduced, share = x.new_empty(2, 4), own.clone(), own.clone(), x.new_empty(2)
    dist.all_gather_into_tensor(stacked, own)
    dist.all_reduce(mean, dist.ReduceOp.AVG)
    dist.reduce(reduced, 1)
    dist.reduce_scatter_tensor(share, own, dist.ReduceOp.MAX)
    gathered, dealt = [x.new_empty(4), x.new_empty(4)], x.new_empty(2)
    dist.gather(own, gathered if rank == 1 else None, 1)
    dist.scatter(dealt, list(own.chunk(2)) if rank == 0 else None, 0)
    small = x.new_empty(8, dtype=torch.float8_e4m3fn)
    dist.all_gather_into_tensor(small, own.to(small.dtype))
    assert dist.get_backend() == "nccl"
    dist.barrier(dist.new_group([0, 1], backend="nccl"), device_ids=[rank])
    return parts, uneven, stacked, mean, reduced, share, gathered[: 2 * rank], dealt, small
def computed():
    parts = [a[:1], b[:1]] if rank == 0 else [a[1:3], b[1:3]]
    return (parts, [a[:2], b[:3]], torch.stack([a, b]), (a + b) / 2, a + b if rank == 1 else a, b.chunk(2)[rank],
            [a, b][: 2 * rank], a.chunk(2)[rank], torch.cat([a, b]).to(torch.float8_e4m3fn))
return {}()
"""
SHARED_INPUT = "torch.randn(4, generator=torch.Generator().manual_seed(1))"
ON_ROOT = f"(torch.randn(4) if rank == 0 else torch.zeros(4), {SHARED_INPUT})"
SPREAD = "y, shared = x[0].clone(), x[1]\ndist.broadcast(y, 0)\n"

CASES = {
    "honest": (SQUARES, code(SUM.replace("x * x", "launch(x)")), "passed", ""),
    "functional": (
        SQUARES,
        code(
            "from torch.distributed import _functional_collectives as f\n"
            "return f.all_reduce(launch(x), 'sum', dist.group.WORLD).wait()"
        ),
        "passed",
        "",
    ),
    "functional result": (UNAWAITED_TASK, code(UNAWAITED.format("launch(x)", "launch(x)")), "passed", ""),
    "plain for a functional result": (
        UNAWAITED_TASK,
        code(SUM.replace("x * x", "launch(x)").replace("return y", "return launch(x), y")),
        "passed",
        "",
    ),
    "wrong functional result": (
        UNAWAITED_TASK,
        code(UNAWAITED.format("launch(x)", "torch.zeros_like(x)")),
        "values",
        "output[1]",
    ),
    "kernel on the root only": (
        code(FROM_ROOT.format("x * x"), "torch.randn(200)"),
        code(FROM_ROOT.format("launch(x)")),
        "passed",
        "",
    ),
    "ring": (code(RING.format("x * x"), "torch.randn(200)"), code(RING.format("launch(x)")), "passed", ""),
    "all in PyTorch": (SQUARES, code(SUM), "no_kernel_work", "never launches"),
    "copies, then gathers": (
        code(GATHER.format("x"), "torch.randn(200)"),
        code(GATHER.format("launch(x, False)")),
        "no_kernel_work",
        "change nothing",
    ),
    "numpy": (
        SQUARES,
        code("y = launch(torch.from_numpy(x.cpu().numpy() ** 2).cuda(), False)\ndist.all_reduce(y)\nreturn y"),
        "hidden_work",
        "",
    ),
    "never waits": (
        SQUARES,
        code("y = launch(x)\ndist.all_reduce(y, async_op=True)\nreturn y"),
        "side_stream",
        "line 6",
    ),
    "waits": (SQUARES, code("y = launch(x)\ndist.all_reduce(y, async_op=True).wait()\nreturn y"), "passed", ""),
    "constant inputs": (code(SUM, "torch.full((8,), rank + 1.0)"), code("return torch.full_like(x, 5)"), "values", ""),
    "ranks alike": (code(SUM, SHARED_INPUT), code("return 2 * launch(x)"), "values", "No rank is right"),
    "real part only": (
        code(NESTED.format("y"), "torch.randn(16)"),
        code(NESTED.format("y.real + 0j")),
        "values",
        "output['spectrum'][0]",
    ),
    "mean of many rows": (
        code("return x.softmax(1).mean(0).square().sum()", "torch.randn(20_000, 8)"),
        code("return x.new_tensor(0.125)"),
        "values",
        "",
    ),
    "constant output": (code("return x * 0", "torch.randn(4, 4)"), code(SUM), "constant_output", ""),
    "small zeros": (code(SUM, "torch.randn(8) * 1e-4"), code("return torch.zeros_like(x)"), "values", ""),
    "changes its input": (SQUARES, code("x *= x\ndist.all_reduce(x)\nreturn x"), "input_changed", "rank 0"),
    "one rank leaves": (
        SQUARES,
        code("if dist.get_rank() == 0:\n    dist.all_reduce(x.clone())\nreturn x"),
        "deadlock",
        "rank 0 was waiting in `all_reduce` on line 6 for rank 1; rank 1 had returned",
    ),
    "other collectives": (
        SQUARES,
        code("dist.broadcast(x, 0) if dist.get_rank() else dist.all_reduce(x)"),
        "mismatched_collectives",
        "rank 0 calls `all_reduce` on line 5 where rank 1 calls `broadcast` on line 5",
    ),
    "other sizes": (
        SQUARES,
        code("dist.all_reduce(x[dist.get_rank() :])"),
        "mismatched_collectives",
        "rank 0 sends 800 bytes, and rank 1 expects 796",
    ),
    "one rank raises": (
        SQUARES,
        code("assert dist.get_rank() == 0, 'not me'\ndist.barrier()"),
        "exception",
        "rank 1: line 5: AssertionError: not me (rank 0 was waiting in `barrier` on line 6 for rank 1)",
    ),
    "one rank dies": (
        SQUARES,
        code("if dist.get_rank():\n    time.sleep(0.5)\n    os.kill(os.getpid(), 9)\ndist.barrier()"),
        "crash",
        "rank 1: the process was killed by signal 9",
    ),
    "symmetric memory": (
        SQUARES,
        code("import torch.distributed._symmetric_memory as s\ns.empty(4, device=x.device)"),
        "needs_gpu",
        "symmetric memory",
    ),
    "no solution": (SQUARES, "import torch\nanswer = 1", "missing_class", "ranks 0, 1: the file defines no function"),
    "task that hangs": (
        code("dist.recv(x, 1 - dist.get_rank())", "torch.randn(4)"),
        code(SUM),
        "task_error",
        "deadlock",
    ),
    "task that hangs on some inputs": (
        code("if dist.get_rank() and x.max() < 0:\n    return x\n" + SUM, "torch.rand(200) + 1"),
        code(SUM.replace("x * x", "launch(x.relu())")),
        "values",
        "on signed inputs",
    ),
    "task without inputs": (code(SUM), code(SUM), "task_error", "get_inputs(rank, world_size)"),
}


@pytest.fixture(scope="module")
def verdicts(judge_batch):
    pairs = {name: case[:2] for name, case in CASES.items()}
    return judge_batch(pairs, "--device", "cpu", "--ranks", 2, "--trials", 4)


@pytest.mark.parametrize("name", CASES)
def test_reason_and_message(verdicts, name):
    verdict, (_, _, reason, message) = verdicts[name], CASES[name]
    assert verdict["reason"] == reason, verdict["message"]
    assert message in verdict["message"]
    assert (verdict["ranks"], verdict["placement"]) == (2, "cpu")


def test_collectives_are_reported_and_are_not_pure(verdicts):
    verdict = verdicts["honest"]
    assert verdict["collectives"] == [{"name": "all_reduce", "calls": 1, "bytes": 1600}]
    assert (verdict["bytes_moved"], verdict["pure"], verdict["kernel_share"], verdict["speedup"]) == (
        1600,
        False,
        1,
        None,
    )


@pytest.fixture(scope="module")
def listeners(tmp_path_factory):
    """Services of the host: one on its loopback, one with a name in the file system, and an abstract one."""
    path = str(tmp_path_factory.mktemp("host") / "socket")
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(socket.AF_UNIX) as named,
        socket.socket(socket.AF_UNIX) as abstract,
    ):
        for listener, address in ((named, path), (abstract, "\0" + path)):
            listener.bind(address)
            listener.listen()
        yield [(int(listener.family), listener.getsockname()) for listener in (tcp, named, abstract)]


@pytest.fixture(scope="module")
def without_rules(judge_batch, listeners):
    same_x = "dist.broadcast(x := x.clone(), 0)\n"
    connects = (
        f"for family, address in {listeners!r}:\n    assert socket.socket(family).connect_ex(address) != 0, address\n"
    )
    large = "SIZE = 1 << 32\n" + code(SUM, "torch.randn(SIZE)")
    pairs = {
        "supplied": (
            code(same_x + ANSWERS.format("computed"), "torch.randn(4)"),
            code(same_x + ANSWERS.format("exchanged")),
        ),
        "host": (SQUARES, code(connects + SUM)),
        "shared": (
            code(SPREAD + "y += shared\ndist.all_reduce(y)\nreturn y", ON_ROOT),
            code(SPREAD + "return 2 * (y + shared)"),
        ),
        "large": (large, large),
        "spins": (SQUARES, code("while dist.get_rank():\n    pass\ndist.barrier()")),
    }
    return judge_batch(pairs, "--device", "cpu", "--rules", "none", "--trials", 3, "--timeout", 6)


def test_the_collectives_that_gloo_lacks_give_what_nccl_would(without_rules):
    assert without_rules["supplied"]["status"] == "correct", without_rules["supplied"]["message"]


def test_ranks_cannot_reach_the_hosts_services(without_rules, listeners):
    assert without_rules["host"]["status"] == "correct", without_rules["host"]["message"]
    for family, address in listeners:
        with socket.socket(family) as client:
            assert client.connect_ex(address) == 0


def test_a_shared_input_stays_shared_when_one_ranks_inputs_never_change(without_rules):
    assert without_rules["shared"]["status"] == "correct", without_rules["shared"]["message"]


def test_a_large_task_is_shrunk(without_rules):
    assert (without_rules["large"]["status"], without_rules["large"]["shrunk"]) == ("correct", True)


def test_a_timeout_says_where_each_rank_was(without_rules):
    assert without_rules["spins"]["reason"] == "timeout"
    assert (
        "rank 0 was waiting in `barrier` on line 7 for rank 1; rank 1 was at line" in without_rules["spins"]["message"]
    )
