"""Seeded random Triton kernels, each with the PyTorch code that should give the same results.

A kernel loads masked tiles, applies a chain of operations and stores a float, an integer and a boolean. Values have
four kinds: `f` is a float with rounding error, `e` one that is the same on every device, `i` an int32, and `b` a
boolean. Operations with jumps take only `e`, so the two sides can be compared closely.
"""

import dataclasses
import importlib.util
import random
from pathlib import Path

import torch

# Result, operands, Triton, and PyTorch on tensors of shape [programs, M, N]. X is an axis, K a constant, S a shift.
OPERATIONS = [
    ("f", "ff", "{0} + {1}", None),
    ("f", "ff", "{0} - {1} * 0.5", None),
    ("f", "ff", "{0} * {1} / (1 + {1} * {1})", None),
    ("f", "fff", "tl.fma({0}, tl.sigmoid({1}), {2})", "{0} * {1}.sigmoid() + {2}"),
    ("f", "f", "tl.exp(-tl.abs({0}))", "(-{0}.abs()).exp()"),
    ("f", "f", "tl.exp2(tl.minimum({0}, 2.0))", "{0}.clamp(max=2).exp2()"),
    ("f", "f", "tl.log(1 + tl.abs({0}))", "(1 + {0}.abs()).log()"),
    ("f", "f", "tl.sqrt(1 + tl.abs({0})) + tl.rsqrt(1 + {0} * {0})", "(1 + {0}.abs()).sqrt() + (1 + {0}**2).rsqrt()"),
    ("f", "e", "tl.sin({0}) + tl.cos({0})", "{0}.sin() + {0}.cos()"),
    ("f", "f", "tl.erf({0}) + libdevice.tanh({0})", "{0}.erf() + {0}.tanh()"),
    ("f", "ff", "libdevice.pow(1 + tl.abs({0}), tl.sigmoid({1}))", "(1 + {0}.abs()) ** {1}.sigmoid()"),
    ("f", "f", "tl.clamp({0}, -1.0, 0.5)", "{0}.clamp(-1, 0.5)"),
    ("f", "bff", "tl.where({0}, {1}, {2})", "torch.where({0}, {1}, {2})"),
    ("f", "ff", "{0} + tl.sum({1}, {X}, keep_dims=True) / (M + N)", "{0} + {1}.sum({X} + 1, True) / (M + N)"),
    ("f", "f", "{0} - tl.max({0}, {X}, keep_dims=True)", "{0} - {0}.amax({X} + 1, True)"),
    ("f", "ff", "{0} + tl.min({1})", "{0} + {1}.amin((1, 2), True)"),
    ("f", "f", "tl.cumsum({0}, {X}) / (M + N)", "{0}.cumsum({X} + 1) / (M + N)"),
    ("f", "f", "tl.cumsum({0}, {X}, True) / (M + N)", "{0}.flip({X} + 1).cumsum({X} + 1).flip({X} + 1) / (M + N)"),
    ("f", "f", "tl.cumprod(tl.sigmoid({0} + 3), {X})", "({0} + 3).sigmoid().cumprod({X} + 1)"),
    ("f", "f", "tl.associative_scan({0}, {X}, larger)", "{0}.cummax({X} + 1).values"),
    ("f", "f", "tl.reshape(tl.trans({0}), (M, N))", "{0}.mT.reshape(-1, M, N)"),
    ("f", "f", "tl.flip({0}, {X})", "{0}.flip({X} + 1)"),
    ("f", "fi", "tl.gather({0}, {1} & (N - 1), 1)", "{0}.gather(2, ({1} & (N - 1)).long())"),
    ("f", "ff", "tl.split(tl.join({0}, {1}) * 2)[{X}]", "({0}, {1})[{X}] * 2"),
    ("f", "f", "repeated({0}, rounds)", "{0} * 0.125 + 1.75"),
    ("f", "ff", "either({0}, {1}, tl.program_id(0) % 2)", "torch.where(first_id % 2 == 1, {0}, {1} + 1)"),
    ("f", "ee", "product({0}, {1}, 'ieee')", "{0} @ {1}.mT @ eye / N"),
    ("f", "ee", "product({0}, {1}, 'tf32')", "tf32({0}) @ tf32({1}).mT @ eye / N"),
    ("f", "ee", "product({0}.to(tl.float16), {1}.to(tl.float16), None)", "half({0}) @ half({1}).mT @ eye / N"),
    ("e", "e", "tl.sort({0}, 1)", "{0}.sort(2).values"),
    ("e", "ee", "tl.maximum({0}, -{1})", "torch.maximum({0}, -{1})"),
    ("e", "e", "tl.floor({0}) - tl.ceil({0} * 0.5)", "{0}.floor() - ({0} * 0.5).ceil()"),
    (
        "e",
        "ee",
        "({0}.to(tl.float16) * {1}.to(tl.float16)).to(tl.float32) / 4",
        "({0}.half() * {1}.half()).float() / 4",
    ),
    ("e", "e", "{0}.to(tl.bfloat16).to(tl.float32)", "{0}.bfloat16().float()"),
    ("e", "e", "{0}.to(tl.float8e5).to(tl.float32)", "{0}.to(torch.float8_e5m2).float()"),
    ("e", "e", "{0}.to(tl.float8e4nv).to(tl.float32)", "{0}.clamp(-448, 448).to(torch.float8_e4m3fn).float()"),
    ("e", "ee", "({0}.to(tl.float64) * {1}).to(tl.float32) / 4", "({0}.double() * {1}).float() / 4"),
    ("e", "i", "({0} % 64).to(tl.float32) / 16", "{0}.fmod(64).float() / 16"),
    ("i", "ii", "{0} + {1} * {K}", None),
    ("i", "ii", "{0} * {1} - {K}", None),
    ("i", "i", "{0} * 715827883", None),
    ("i", "i", "{0} // {K}", "{0}.div({K}, rounding_mode='trunc')"),
    ("i", "i", "{0} % {K}", "{0}.fmod({K})"),
    ("i", "ii", "{0} // (({1} & 15) + 1)", "{0}.div(({1} & 15) + 1, rounding_mode='trunc')"),
    ("i", "ii", "({0} << {S}) ^ ({1} >> {S})", None),
    ("i", "ii", "({0} & {1}) | {K}", None),
    ("i", "ii", "tl.minimum({0}, tl.abs({1} % 999))", "torch.minimum({0}, {1}.fmod(999).abs())"),
    ("i", "ii", "({0}.to(tl.int8) * {1}.to(tl.int8)).to(tl.int32)", "({0}.char() * {1}.char()).int()"),
    ("i", "i", "{0}.to(tl.uint8).to(tl.int32) + {0}.to(tl.int16)", "{0}.byte().int() + {0}.short()"),
    ("i", "i", "({0}.to(tl.int64) * 99991 >> 20).to(tl.int32)", "({0}.long() * 99991 >> 20).int()"),
    ("i", "i", "({0}.to(tl.uint32) // {K}).to(tl.int32)", "(({0}.long() & 0xFFFFFFFF) // {K}).int()"),
    ("i", "ii", "{0} + tl.sum({1}, {X}, keep_dims=True)", "{0} + {1}.sum({X} + 1, True).int()"),
    ("i", "i", "tl.cumsum({0}, {X})", "{0}.cumsum({X} + 1).int()"),
    ("i", "ie", "{0} + tl.argmax({1}, {X}, keep_dims=True)", "{0} + {1}.argmax({X} + 1, True).int()"),
    ("i", "i", "tl.reshape(tl.trans({0}), (M, N))", "{0}.mT.reshape(-1, M, N)"),
    ("i", "e", "(tl.clamp({0}, -999.0, 999.0) * 8).to(tl.int32)", "({0}.clamp(-999, 999) * 8).int()"),
    ("i", "bii", "tl.where({0}, {1}, {2})", "torch.where({0}, {1}, {2})"),
    ("i", "i", "tl.load(table + ({0} & 63))", "table[{0} & 63]"),
    ("i", "ii", "{0} + tl.histogram(tl.ravel({1} & (N - 1)), N)[None, :]", "{0} + histogram({1} & (N - 1), N)"),
    ("b", "ii", "{0} < {1}", None),
    ("b", "i", "{0} >= {K}", None),
    ("b", "i", "{0} != {K}", None),
    ("b", "i", "{0}.to(tl.uint32) <= {K}", "({0} >= 0) & ({0} <= {K})"),
    ("b", "ee", "{0} > {1}", None),
    ("b", "bb", "{0} & ~{1}", None),
    ("b", "bbb", "({0} | {1}) ^ {2}", None),
]

TEMPLATE = """
import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit
def larger(a, b):
    return tl.where(a > b, a, b)


@triton.jit
def repeated(x, rounds):
    while rounds > 0:
        x = x * 0.5 + 1
        rounds -= 1
    return x


@triton.jit
def either(x, y, first):
    if first == 1:
        return x
    return y + 1


@triton.jit
def product(x, y, precision: tl.constexpr):
    M: tl.constexpr = x.shape[0]
    N: tl.constexpr = x.shape[1]
    eye = (tl.arange(0, M)[:, None] == tl.arange(0, N)[None, :] % M).to(tl.float32)
    return tl.dot(tl.dot(x, tl.trans(y), input_precision=precision), eye, input_precision="ieee") / N


@triton.jit
def kernel(x, y, k, table, floats, integers, booleans, rows, columns, row_step, column_step, rounds,
           M: tl.constexpr, N: tl.constexpr):
    i0 = tl.broadcast_to(tl.program_id(0) * M + tl.arange(0, M)[:, None], (M, N))
    i1 = tl.broadcast_to(tl.program_id(1) * N + tl.arange(0, N)[None, :], (M, N))
    i2 = i0 * columns + i1
    b3 = (i0 < rows) & (i1 < columns)
    e4 = tl.load(x + i2, mask=b3, other=0.0).to(tl.float32)
    e5 = tl.load(y + i0 * row_step + i1 * column_step, mask=b3, other=0.0).to(tl.float32)
    i6 = tl.load(k + i2, mask=b3, other=0).to(tl.int32)
{body}
    tl.store(floats + i2, {f}, mask=b3)
    tl.store(integers + i2, {i}, mask=b3)
    tl.store(booleans + i2, {b}, mask=b3)
"""


@dataclasses.dataclass
class RandomKernel:
    source: str
    reference: str
    tile: tuple[int, int]
    inputs: list[torch.Tensor]

    @property
    def grid(self):
        return tuple(-(-size // side) for size, side in zip(self.inputs[0].shape, self.tile, strict=True))

    def load(self, path: Path):
        path.write_text(self.source)
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module.kernel

    def run(self, kernel, device="cpu"):
        x, y, k, table = (tensor.to(device) for tensor in self.inputs)
        outputs = [torch.zeros_like(x, dtype=dtype) for dtype in (torch.float32, torch.int32, torch.bool)]
        kernel[self.grid](x, y, k, table, *outputs, *x.shape, *y.expand_as(x).stride(), 3, *self.tile)
        return outputs

    def expected(self):
        x, y, k, table = self.inputs
        (rows, columns), (m, n), (down, across) = x.shape, self.tile, self.grid

        def tiles(tensor):
            padded = torch.nn.functional.pad(tensor, (0, across * n - tensor.shape[1], 0, down * m - tensor.shape[0]))
            return padded.view(down, m, across, n).transpose(1, 2).reshape(-1, m, n)

        i0, i1 = map(tiles, torch.meshgrid(torch.arange(down * m), torch.arange(across * n), indexing="ij"))
        names = {"torch": torch, "M": m, "N": n, "table": table, "first_id": i0 // m}
        names |= {"i0": i0.int(), "i1": i1.int(), "i2": (i0 * columns + i1).int(), "b3": (i0 < rows) & (i1 < columns)}
        names |= {"e4": tiles(x.float()), "e5": tiles(y.float().expand_as(x).contiguous()), "i6": tiles(k.int())}
        names["eye"] = (torch.arange(m)[:, None] == torch.arange(n) % m).float()
        names["half"] = lambda tensor: tensor.half().float()
        names["tf32"] = lambda tensor: (tensor.view(torch.int32) & -8192).view(torch.float32)
        names["histogram"] = lambda tensor, bins: (tensor[..., None] == torch.arange(bins)).sum((1, 2)).int()[:, None]
        exec(self.reference, names)
        whole = [each.reshape(down, across, m, n).transpose(1, 2).reshape(down * m, -1) for each in names["results"]]
        return [each[:rows, :columns] for each in whole]


def generate(seed: int) -> RandomKernel:
    rng, generator = random.Random(seed), torch.Generator().manual_seed(seed)
    tile = rng.choice([1, 2, 8, 16, 16, 32]), rng.choice([2, 4, 16, 16, 32, 64])
    shape = [rng.choice([side, 2 * side, rng.randint(1, 3 * side)]) for side in tile]
    names = ["i0", "i1", "i2", "b3", "e4", "e5", "i6"]
    body, reference = [], []
    usable = [each for each in OPERATIONS if min(tile) >= 16 or "product" not in each[2]]
    for _ in range(rng.randint(6, 14)):
        kind, needs, in_triton, in_torch = rng.choice(usable)
        operands = [rng.choice([name for name in names if name[0] in (need + "e" * (need == "f"))]) for need in needs]
        blanks = {"X": rng.randrange(2), "K": rng.choice([2, 3, 7, 16, 24, 100]), "S": rng.randrange(31)}
        names.append(f"{kind}{len(names)}")
        body.append(f"    {names[-1]} = {in_triton.format(*operands, **blanks)}")
        reference.append(f"{names[-1]} = {(in_torch or in_triton).format(*operands, **blanks)}")

    # Every value reaches a result, so that none is optimised away.
    groups = {"f": (" + ", "fe"), "i": (" ^ ", "i"), "b": (" ^ ", "b")}
    results = {key: sign.join(name for name in names if name[0] in kinds) for key, (sign, kinds) in groups.items()}
    reference.append(f"results = {', '.join(results.values())}")

    floats = [torch.float32, torch.float32, torch.float16, torch.bfloat16, torch.float64]
    y = torch.randn(shape[::-1], generator=generator).to(rng.choice(floats)).T
    inputs = [
        torch.randn(shape, generator=generator).to(rng.choice(floats)),
        rng.choice([y, y[:1].contiguous(), y[:, :1].contiguous()]),
        torch.randint(-99, 99, shape, generator=generator).to(rng.choice([torch.int8, torch.int32, torch.int64])),
        torch.randint(-999, 999, (64,), generator=generator, dtype=torch.int32),
    ]
    return RandomKernel(TEMPLATE.format(body="\n".join(body), **results), "\n".join(reference), tile, inputs)
