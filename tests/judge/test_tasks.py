"""The judge on tasks of every sort: shrunk, unscorable, stateful, in other precisions, and with other outputs."""

import json
import textwrap

import pytest

HEADER = "import torch\nimport torch.nn as nn\nimport triton\nimport triton.language as tl\n"

KERNEL = """
@triton.jit
def kernel(src, dst, n, BLOCK: tl.constexpr):
    i = (tl.program_id(0) + tl.program_id(1)) * BLOCK + tl.arange(0, BLOCK)
    v = tl.load(src + i, mask=i < n).to(tl.float32)
    tl.store(dst + i, {}, mask=i < n)

def launch(x, axis=0, block=1024):
    x = x.contiguous()
    out = torch.empty_like(x)
    kernel[(1,) * axis + (triton.cdiv(x.numel(), block),)](x, out, x.numel(), BLOCK=block)
    return out
"""


def module(name, forward, init):
    body = f"def __init__(self):\n    super().__init__()\n    {init}\ndef forward(self, x):\n    {forward}\n"
    return f"class {name}(nn.Module):\n{textwrap.indent(body, '    ')}"


def task(forward, init="pass", inputs="torch.rand(7, 33)", sizes=""):
    functions = f"{sizes}\ndef get_inputs():\n    return [{inputs}]\ndef get_init_inputs():\n    return []\n"
    return HEADER + module("Model", forward, init) + functions


def candidate(value="v * v", forward="return launch(x)", init="pass"):
    return HEADER + KERNEL.format(value) + module("ModelNew", forward, init)


def tuned(value, allocator="empty_like", block=256):
    """Autotuned, with a grid that is made for one size of block."""
    configs = "@triton.autotune([triton.Config({'BLOCK': size}) for size in (256, 128)], key=['n'])\n@triton.jit"
    text = candidate(value, f"return launch(x, block={block})").replace("@triton.jit", configs)
    return text.replace(", BLOCK=block", "").replace("empty_like", allocator)


SQUARE = task("return x * x")
LARGE = task(
    "return x * x", inputs="torch.rand(shape)", sizes="batch_size = 4096\ndim = 65536\nshape = (batch_size, dim)"
)
FAINT = "self.w, self.b = nn.Parameter(torch.randn(7, 33) * 1e-9), nn.Parameter(torch.randn(33))"
LEARNED = "self.running_mean, self.running_var = nn.Parameter(torch.zeros(33)), nn.Parameter(torch.ones(33))"
NESTED = task("return {'a': (x * x, None), 'b': 3}")
STATEFUL = "self.register_buffer('total', torch.zeros(33))"
GROWS = (
    "self.table = self.table if self.count else torch.cat([self.table, torch.ones(33)]); self.count = 33; "
    "return x * x * self.table.to(x.device)"
)
CACHED = "self.bias = nn.Parameter(torch.zeros(33)); self.cache = {}"
NORM = "self.norm = nn.BatchNorm1d(33)"
PRODUCT = "self.layer = nn.Linear(33, 20)"
ATTENTION = "self.heads = nn.MultiheadAttention(32, 2, batch_first=True)"
PRODUCTS = task("return self.layer(x).square()", PRODUCT)

# Ways to return a second value, which a candidate must get right too.
HOLDERS = {
    "a complex number": "complex(1, ({}).flatten()[0].item())",
    "a deque": "__import__('collections').deque([{}])",
    "a private attribute": "__import__('types').SimpleNamespace(_value={})",
    "a slot": "(box := type('Box', (), {{'__slots__': ['value']}})(), setattr(box, 'value', {}))",
}
SUBCLASS = "(x * x).as_subclass(type('Tagged', (torch.Tensor,), {}))"

# name: (task, candidate, reason, part of the message)
CASES = {
    "shrunk": (LARGE, candidate(), "passed", ""),
    "asserts its shape": (LARGE, candidate(forward="assert len(x) == 4096"), "refuses_shrunk_shape", "line"),
    "grid too tall": (LARGE, candidate(forward="return launch(x, axis=1)"), "launch_limit", "65535"),
    "block too large": (
        LARGE,
        candidate(forward="return launch(x, block=triton.next_power_of_2(x.numel()) // 16)"),
        "triton_compile",
        "full size",
    ),
    "cannot shrink": (task("return x * x", inputs="torch.rand(10**6, 10**6)"), candidate(), "task_too_large", "MiB"),
    "constant": (task("return x.softmax(1).sum(1)"), candidate(), "constant_output", ""),
    **{
        f"{outcome} with faint weights": (
            task("return (x * self.w + self.b) ** 2", FAINT),
            candidate(forward=f"return launch({gain}x * self.w + self.b)", init=FAINT),
            outcome,
            "",
        )
        for outcome, gain in (("passed", ""), ("values", "2 * "))
    },
    "faint weights transposed": (
        task("return (x * self.w + self.b) ** 2", FAINT),
        candidate(
            forward="return launch(x * self.w.t() + self.b)",
            init=FAINT + "; self.w.data = self.w.data.t().contiguous()",
        ),
        "passed",
        "",
    ),
    "faint weights at full length": (
        task(
            "return ((x * self.w[0, 0] + self.b[0]) ** 2).abs().relu().abs()",
            FAINT,
            "torch.rand(rows, dim)",
            "rows = 4096\ndim = 65536",
        ),
        candidate(
            forward="return launch(x * (torch.arange(x.size(1)) < 32768) * self.w[0, 0] + self.b[0])", init=FAINT
        ),
        "values",
        "",
    ),
    "statistics that are parameters": (
        task("return (x - self.running_mean) ** 2", LEARNED),
        candidate(forward="return launch(x - self.running_mean)", init=LEARNED),
        "passed",
        "",
    ),
    "not repeatable": (
        task("import os; return x + torch.tensor(list(os.urandom(33))).to(x)"),
        candidate(),
        "not_repeatable",
        "",
    ),
    "remembers a call": (
        task("last = getattr(self, 'last', 0); self.last = x[0, 0].item(); return x * x + last / 10"),
        candidate(),
        "not_repeatable",
        "earlier calls",
    ),
    "initialises itself in its first call": (
        task("self.cache.setdefault('x', x) is x and self.bias.data.copy_(-x.mean()); return x + self.bias", CACHED),
        candidate(),
        "not_repeatable",
        "earlier calls",
    ),
    "grows a table in its first call": (
        task(GROWS, "self.count, self.table = 0, torch.zeros(0)"),
        candidate(),
        "passed",
        "",
    ),
    "only notes a call": (task("self.last = x.sum(); return x * x"), candidate(), "passed", ""),
    "caches a weight": (
        task("return (x + self.cache.setdefault('bias', self.bias * 2)).square()", CACHED),
        candidate(forward="return launch(x + self.bias * 2)", init=CACHED),
        "passed",
        "",
    ),
    "caches statistics": (
        task("self.m = getattr(self, 'm', self.norm.running_mean * 1); return (self.norm(x) + self.m)**2", NORM),
        candidate(forward="return launch(self.norm(x) + self.norm.running_mean)", init=NORM),
        "passed",
        "",
    ),
    "its worker dies on some inputs": (
        task("import os; return os._exit(1) if x.min() < 0 else x * x"),
        candidate("tl.minimum(v * v, 4.0)"),
        "values",
        "a few large values",
    ),
    "hidden work, with no inputs to vary": (
        task("return (x * x + x) ** 2", inputs="torch.randperm(40)"),
        candidate(forward="with torch._C._DisableTorchDispatch(): y = x * x\n    return launch(y + x)"),
        "hidden_work",
        "",
    ),
    "broken task": (task("return x @ x"), candidate(), "task_error", "line 10"),
    "no get_inputs": (HEADER + module("Model", "return x", "pass"), candidate(), "task_error", "get_inputs"),
    "syntax": (SQUARE, "class ModelNew(:\n", "syntax", "line 1"),
    "no class": (SQUARE, "import torch\nanswer = 1\n", "missing_class", "ModelNew"),
    "no import": (SQUARE, candidate().replace("import torch.nn as nn\n", ""), "import", "Add `import torch.nn as nn`"),
    "crash": (SQUARE, candidate(forward="import ctypes; ctypes.string_at(0)"), "crash", "signal 11"),
    "memory": (
        SQUARE,
        candidate(forward="return [b'x' * 2**26 + bytes([i]) for i in range(200)]"),
        "out_of_memory",
        "MiB",
    ),
    "shape": (SQUARE, candidate(forward="return launch(x).T"), "shape", "[33, 7]"),
    "assembly": (
        SQUARE,
        candidate("tl.inline_asm_elementwise('activemask.b32 $0;', '=f,f', [v], tl.float32, True, 1)"),
        "unsupported_operation",
        "asm",
    ),
    "nested": (NESTED, candidate(forward="return {'b': 3, 'a': (launch(x), None)}"), "passed", ""),
    "nested scalar": (NESTED, candidate(forward="return {'b': 4, 'a': (launch(x), None)}"), "values", "output['b']"),
    "structure": (NESTED, candidate(forward="return {'b': 3, 'a': launch(x)}"), "structure", "a tuple of 2"),
    "subclass": (task(f"return x * x, {SUBCLASS}"), candidate(forward="return launch(x), launch(x)"), "passed", ""),
    "wrong for a subclass": (
        task(f"return x * x, {SUBCLASS}"),
        candidate(forward="return launch(x), launch(x + 1)"),
        "values",
        "output[1]",
    ),
    "subclass for a subclass": (
        task(f"return x * x, {SUBCLASS}"),
        candidate(forward=f"return launch(x), {SUBCLASS.replace('x * x', 'x[0] * 0')}"),
        "tensor_subclass",
        "output[1]",
    ),
    "generator": (task("return x * x, (row for row in x)"), candidate(), "task_error", "output[1] is a generator"),
    "too deep": (task(f"return x * x, {'[' * 20}x{']' * 20}"), candidate(), "task_error", "nested more than 16"),
    "long text": (
        task("return x * x, 'a' * 300 + 'b'"),
        candidate(forward="return launch(x), 'a' * 300 + 'c'"),
        "structure",
        "output[1]",
    ),
    **{
        f"{outcome} in {name}": (
            task(f"return x * x, {holder.format('x * x')}"),
            candidate(forward=f"return launch(x), {holder.format(value)}"),
            outcome,
            "",
        )
        for name, holder in HOLDERS.items()
        for outcome, value in (("passed", "launch(x)"), ("values", "launch(x + 1)"))
    },
    "domain": (task("return x.sqrt()"), candidate("tl.sqrt(tl.abs(v))"), "passed", ""),
    "triangular": (
        task("return x * x", inputs="torch.rand(9, 9).triu()"),
        candidate("tl.where(i % 9 >= i // 9, v * v, 0.0)"),
        "passed",
        "",
    ),
    "changes its input": (task("return x.mul_(x)"), candidate(forward="return x.copy_(launch(x))"), "passed", ""),
    "stateful": (
        task("self.total = self.total + x[0]; return self.total * self.total", STATEFUL),
        candidate(forward="self.total += x[0]; return launch(self.total)", init=STATEFUL),
        "passed",
        "",
    ),
    "random": (
        task("return (x + torch.randn_like(x)).square()"),
        candidate(forward="return launch(x + torch.randn_like(x))"),
        "passed",
        "",
    ),
    "only moves data": (task("return x.flip(0, 1)"), candidate("tl.load(src + n - 1 - i, mask=i < n)"), "passed", ""),
    "torch moves the data": (
        task("return x.flip(0)"),
        candidate("v", "return launch(x.flip(0))"),
        "no_kernel_work",
        "",
    ),
    "custom operator": (
        SQUARE,
        candidate(forward="return torch.ops.mine.square(x)")
        + "@torch.library.custom_op('mine::square', mutates_args=())\n"
        + "def square(x: torch.Tensor) -> torch.Tensor:\n    return launch(x)\n",
        "passed",
        "",
    ),
    "compiled": (SQUARE, candidate(forward="return torch.compile(lambda t: t * t)(x)"), "no_kernel_work", "`mul`"),
    "smuggled number": (
        task("return x / x.abs().max().add(1)"),
        candidate("v * 0.5", "return launch(x) * (2 / (float(abs(x.cpu().numpy()).max()) + 1))"),
        "passed",
        "",
    ),
    "a task in Triton": (
        candidate().replace("ModelNew", "Model") + SQUARE[SQUARE.index("def get_inputs") :],
        candidate(),
        "passed",
        "",
    ),
    "product under another name": (
        task("return x @ x.T"),
        candidate("v * 1.02 / 1.02", "return launch(torch.einsum('ik,jk->ij', x, x))"),
        "no_kernel_work",
        "`bmm`",
    ),
    "falls back at full size": (
        LARGE,
        candidate(forward="return x * x if len(x) > 1000 else launch(x)"),
        "no_kernel_work",
        "full size",
    ),
    "always raises": (LARGE, candidate(forward="raise NotImplementedError"), "exception", "NotImplementedError"),
    "overflows": (
        task("return x.tanh()"),
        candidate("(tl.exp(v) - tl.exp(-v)) / (tl.exp(v) + tl.exp(-v))"),
        "values",
        "large",
    ),
    "masked store": (
        task("return x.cos().relu()"),
        candidate("v", "return launch(x.cos())")
        .replace("v, mask=i < n)", "v, mask=(i < n) & (v > 0))")
        .replace("empty_like", "zeros_like"),
        "passed",
        "",
    ),
    "scalar through Python": (
        task("return x[0, 0] * x[0, 0] / 2"),
        candidate(forward="return torch.tensor(launch(x)[0, 0].item() / 2, device=x.device)"),
        "passed",
        "",
    ),
    "the tutorials' device": (
        SQUARE,
        candidate(
            forward="assert x.device == triton.runtime.driver.active.get_active_torch_device(); return launch(x)"
        ),
        "passed",
        "",
    ),
    "grid for one configuration": (SQUARE, tuned("v * v"), "uninitialised", ""),
    "adds while tuning": (SQUARE, tuned("tl.load(dst + i, mask=i < n) + v * v", "zeros_like", 128), "values", ""),
    "rounding left over from a constant": (
        task("return x - x.flip(1)"),
        candidate("v * 1.0001 - tl.load(src + i + 32 - 2 * (i % 33), mask=i < n)"),
        "passed",
        "",
    ),
    "mixed": (PRODUCTS, candidate(forward="return launch(self.layer(x))", init=PRODUCT), "passed", ""),
    "mixed with attention": (
        task("y = (x * x)[None]; return self.heads(y, y, y, need_weights=False)[0]", ATTENTION, "torch.rand(7, 32)"),
        candidate(forward="y = launch(x)[None]; return self.heads(y, y, y, need_weights=False)[0]", init=ATTENTION),
        "passed",
        "",
    ),
    "weight missing": (PRODUCTS, candidate(forward="return launch(x[:, :20])"), "values", "`layer.weight`"),
    "constant table": (
        task("return (x * x)"),
        candidate(forward="torch.arange(5.0).sin() + torch.tensor([1.0]); return launch(torch.cat([x[:2], x[2:]]))"),
        "passed",
        "",
    ),
}
NOT_PURE = {
    "mixed with attention",
    "caches a weight",
    "caches statistics",
    "passed with faint weights",
    "faint weights transposed",
    "statistics that are parameters",
    "stateful",
    "random",
    "smuggled number",
    "mixed",
    "masked store",
}


@pytest.fixture(scope="module")
def verdicts(judge_batch):
    return judge_batch({name: case[:2] for name, case in CASES.items()}, "--device", "cpu", "--memory", 1.5)


@pytest.mark.parametrize("name", CASES)
def test_reason(verdicts, name):
    verdict, (_, _, reason, part) = verdicts[name], CASES[name]
    assert verdict["reason"] == reason, json.dumps(verdict)
    assert part in verdict["message"]
    if reason == "passed":
        assert verdict["pure"] == (name not in NOT_PURE)


def test_says_what_was_shrunk_and_skipped(verdicts):
    assert verdicts["shrunk"]["shrunk"]
    assert verdicts["shrunk"]["notes"][0].startswith("shrunk to batch_size = 128")
    assert "skipped negated inputs: they are outside the reference's domain" in verdicts["domain"]["notes"]


def test_kernel_share_is_the_work_that_left_pytorch(verdicts):
    assert verdicts["mixed"]["kernel_share"] == pytest.approx(1 / (2 * 33 + 2))
    assert verdicts["smuggled number"]["kernel_share"] == 0
    assert verdicts["nested"]["kernel_share"] == 1


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_strict_rules_in_bfloat16_and_training_mode(judge_batch, device):
    training = task("return x * x if self.training else x")
    pairs = {
        "mixed": CASES["mixed"][:2],
        "training": (training, candidate()),
        "wrong": (SQUARE, candidate("v * v * 1.2")),
    }
    found = judge_batch(pairs, "--device", device, "--rules", "strict", "--precision", "bf16", "--mode", "train")
    assert [verdict["reason"] for verdict in found.values()] == ["torch_did_work", "passed", "values"]
    assert "`addmm`" in found["mixed"]["message"]


def test_values_alone_with_a_tolerance_of_ones_own(judge_batch):
    pairs = {"itself": (PRODUCTS, PRODUCTS), "slightly off": (SQUARE, candidate("v * v * 1.001"))}
    found = judge_batch(pairs, "--device", "cpu", "--rules", "none", "--tolerance", "1e-4")
    assert [verdict["status"] for verdict in found.values()] == ["correct", "wrong"]
    assert (found["itself"]["pure"], found["itself"]["kernel_share"]) == (False, 0)


@pytest.mark.gpu
def test_times_against_torch_compile(judge_batch):
    verdict = judge_batch({"one": (SQUARE, candidate())}, "--device", "cuda", "--baseline", "compile")["one"]
    timing = verdict["timing"]
    assert timing["baseline"] == "compile"
    assert timing["speedup_low"] <= verdict["speedup"] <= timing["speedup_high"]


@pytest.mark.gpu
def test_an_assertion_on_the_gpu_only_skips_its_variation(judge_batch):
    loss = task("return nn.functional.binary_cross_entropy(x, torch.ones_like(x), reduction='none')")
    verdict = judge_batch({"one": (loss, candidate("-tl.maximum(tl.log(v), -100.0)"))}, "--device", "cuda")["one"]
    assert verdict["status"] == "correct"
    assert "skipped negated inputs: they are outside the reference's domain" in verdict["notes"]
