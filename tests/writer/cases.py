"""Small models, each with the families and the number of kernels that the writer should give it."""

import textwrap
from dataclasses import dataclass

TASK = """import math

import torch
import torch.nn as nn
import torch.nn.functional as F

{helpers}

class {name}(nn.Module):
    def __init__(self, width{options}):
        super().__init__()
{layers}

    def forward(self, {parameters}):
{forward}


batch = {sizes[0]}
length = {sizes[1]}
width = {sizes[2]}


def get_inputs():
    return [{inputs}]


def get_init_inputs():
    return [[width], {{}}]
"""

ROWS = "torch.randn(batch, length, width)"
HEADS = "torch.randn(batch, 4, length, width)"
IMAGE = "torch.randn(batch, width, 9, 11)"


@dataclass
class Case:
    families: str
    kernels: int
    inputs: dict
    forward: str
    layers: str = ""
    helpers: str = ""
    options: str = ""
    sizes: tuple = (3, 37, 24)
    shows: str = ""  # a piece of the variant that it is for

    def source(self, name):
        def body(text):
            return textwrap.indent(textwrap.dedent(text).strip(), " " * 8)

        return TASK.format(
            name=name,
            options=self.options,
            sizes=self.sizes,
            helpers=textwrap.dedent(self.helpers),
            layers=body(self.layers),
            parameters=", ".join(self.inputs),
            forward=body(self.forward),
            inputs=", ".join(self.inputs.values()),
        )


def write_tasks(folder, cases):
    for name, case in cases.items():
        (folder / f"{name}.py").write_text(case.source(name))
    return folder


CASES = {
    "NumpyScalar": Case(
        "pointwise",
        1,
        {"x": ROWS},
        "return (self.count - 1) * x.tanh()",
        "self.count = np.prod([width, 2])",
        helpers="import numpy as np",
    ),
    "Guarded": Case(
        "pointwise row",
        3,
        {"x": ROWS},
        """
        if torch.isnan(x).any() or not torch.isfinite(x).all():
            raise ValueError("not finite")
        return x.sin()
        """,
    ),
    "Probabilities": Case("row", 1, {"x": ROWS, "y": ROWS}, "return F.binary_cross_entropy(x.sigmoid(), y.sigmoid())"),
    "Likelihood": Case(
        "pointwise row",
        5,
        {"x": "torch.randn(batch, width)", "labels": "torch.randint(width, (batch,))"},
        "return F.nll_loss(F.log_softmax(x, 1), labels)",
    ),
    "Gate": Case(
        "pointwise",
        1,
        {"x": ROWS},
        "return x * torch.sigmoid(x * self.gain)",
        "self.gain = nn.Parameter(torch.randn(width))",
    ),
    "Transposed": Case(
        "pointwise",
        1,
        {"x": "torch.randn(batch, width, length)", "y": ROWS},
        "return F.gelu(x.transpose(1, 2) + y)",
        shows="square tile",
    ),
    "Rotary": Case(
        "pointwise",
        1,
        {"q": HEADS, "cos": "torch.randn(length, width)", "sin": "torch.randn(length, width)"},
        "return q * cos + rotate_half(q) * sin",
        helpers="""
        def rotate_half(x):
            first, second = x.chunk(2, dim=-1)
            return torch.cat((-second, first), dim=-1)
        """,
    ),
    "ClassToken": Case(
        "pointwise",
        1,
        {"x": ROWS},
        """
        b, n, _ = x.shape
        x = torch.cat([self.token.expand(b, -1, -1), x], dim=1)
        return x + self.positions[: n + 1]
        """,
        """
        self.token = nn.Parameter(torch.randn(1, 1, width))
        self.positions = nn.Parameter(torch.randn(100, width))
        """,
    ),
    "BothSigns": Case("pointwise", 1, {"x": IMAGE}, "return torch.cat((F.relu(x), F.relu(-x)), 1)"),
    "OddHalves": Case(
        "pointwise", 1, {"x": "torch.randn(batch, length, 3)"}, "a, b = x.chunk(2, -1)\nreturn b * F.gelu(a)"
    ),
    "Lookup": Case(
        "pointwise",
        1,
        {"ids": "torch.randint(0, 50, (batch, length))"},
        "return self.table(ids) * math.sqrt(self.table.embedding_dim)",
        "self.table = nn.Embedding(100, width)",
    ),
    "HelperNorm": Case(
        "row",
        1,
        {"x": ROWS},
        "return scaled(x.float()).type_as(x) * self.weight",
        "self.weight = nn.Parameter(torch.randn(width))",
        """
        def scaled(x):
            return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)
        """,
    ),
    "NoAxis": Case(
        "row", 1, {"x": "torch.randn(batch, width)"}, "return self.softmax(x)", "self.softmax = nn.Softmax()"
    ),
    "Divergence": Case(
        "row", 2, {"x": ROWS, "y": ROWS}, 'return F.kl_div(x.log_softmax(-1), y.sigmoid(), reduction="batchmean")'
    ),
    "LongRows": Case("row", 1, {"x": "torch.randn(batch, 17001)"}, "return F.log_softmax(x * 0.5, -1)"),
    "WholeSum": Case("row", 2, {"x": "torch.randn(batch, 20001)"}, "return (x - 1).abs().mean()"),
    "Groups": Case("row", 1, {"x": IMAGE}, "return F.silu(self.norm(x))", "self.norm = nn.GroupNorm(2, width)"),
    "Columns": Case("column", 1, {"x": ROWS}, "return (x - x.mean(1, keepdim=True)) / x.std(1, keepdim=True)"),
    "Running": Case("scan", 1, {"x": ROWS}, "return torch.cumsum(torch.tanh(x), 1)"),
    "Products": Case(
        "pointwise row scan",
        3,
        {"x": "torch.randn(batch, length, 5)"},
        "gates = F.relu(x + 1)\nreturn gates.cumprod(-1), gates.prod(-1)",
    ),
    "Messages": Case(
        "scatter",
        1,
        {"x": ROWS, "ids": "torch.randint(0, 2, (length,))"},
        "return x.new_zeros(x.size(0), 2, x.size(2)).index_add(1, ids, x * self.gain)",
        "self.gain = nn.Parameter(torch.randn(width))",
    ),
    "Bins": Case(
        "scatter",
        1,
        {"x": "torch.randn(batch, length)", "bins": "torch.randint(0, 2, (batch, length))"},
        """
        counts = x.new_ones(x.size(0), 2)
        counts.scatter_add_(1, bins, x.sigmoid())
        return counts
        """,
    ),
    "GatedUnit": Case(
        "product",
        1,
        {"x": ROWS},
        "return F.silu(self.gate(x)) * self.up(x)",
        "self.gate, self.up = nn.Linear(width, 70), nn.Linear(width, 70)",
    ),
    "Stack": Case(
        "product",
        1,
        {"x": ROWS},
        """
        for layer in self.layers:
            x = x + torch.tanh(layer(x))
        return x
        """,
        "self.layers = nn.ModuleList(nn.Linear(width, width) for _ in range(6))",
    ),
    "ByHand": Case(
        "attention",
        1,
        {"q": HEADS, "k": HEADS, "v": HEADS, "mask": "torch.rand(length, length) > 0.7"},
        """
        scores = q @ k.transpose(-1, -2) / math.sqrt(q.size(-1))
        return scores.masked_fill(mask, -1e4).softmax(-1) @ v
        """,
    ),
    "GroupedHeads": Case(
        "attention",
        1,
        {"q": HEADS, "k": "torch.randn(batch, 1, length, width)", "v": "torch.randn(batch, 1, length, width)"},
        "return F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)",
    ),
    "Block": Case(
        "convolution",
        1,
        {"x": IMAGE},
        "return self.layers(x)",
        "self.layers = nn.Sequential(nn.Conv2d(width, 10, 3, 2, 1), nn.BatchNorm2d(10), nn.LeakyReLU(0.2))",
    ),
    "Widen": Case(
        "convolution", 1, {"x": IMAGE}, "return self.up(x).sin()", "self.up = nn.ConvTranspose2d(width, 5, 4, 2, 1)"
    ),
    "WidenInGroups": Case(
        "convolution",
        1,
        {"x": IMAGE},
        "return self.up(x)",
        "self.up = nn.ConvTranspose2d(width, 6, (3, 2), padding=1, groups=2, dilation=2)",
    ),
    "Stencil": Case(
        "window",
        2,
        {"x": IMAGE},
        "return F.max_pool2d(self.depthwise(x), 3, 2, 1)",
        "self.depthwise = nn.Conv2d(width, width, 3, padding=1, groups=width)",
    ),
    "Recurrent": Case(
        "product recurrence",
        2,
        {"x": "torch.randn(batch, 5, width)"},
        "return self.gru(x)[0]",
        "self.gru = nn.GRU(width, 20, batch_first=True)",
    ),
    "Remembering": Case(
        "product recurrence window",
        3,
        {"x": "torch.randn(4, batch, width)"},
        "out, (hidden, cell) = self.lstm(x)\nreturn out, hidden, cell",
        "self.lstm = nn.LSTM(width, 20, num_layers=2, bidirectional=True)",
    ),
    "Labels": Case(
        "row",
        1,
        {"x": "torch.randn(length, 50)", "y": "torch.randint(0, 50, (length,))"},
        'return F.cross_entropy(x, y, reduction="none", ignore_index=7)',
    ),
    "Choice": Case("column", 1, {"x": ROWS}, "return x.round().argmax(1)", sizes=(3, 300, 24), shows="is_better"),
    "Overhang": Case("window", 1, {"x": IMAGE}, "return F.max_pool2d(x, (2, 3), (2, 3), (1, 0), ceil_mode=True)"),
    "UnevenGroups": Case(
        "attention",
        1,
        {"q": HEADS, "k": "torch.randn(batch, 2, length, width)", "v": "torch.randn(batch, 1, length, width)"},
        "return F.scaled_dot_product_attention(q, k.repeat_interleave(self.a, 1), v.repeat_interleave(self.b, 1))",
        "self.a, self.b = 2, 4",
    ),
    "OneQueryHead": Case(
        "attention",
        1,
        {"q": "torch.randn(batch, 1, length, width)", "k": HEADS},
        "k = k.repeat_interleave(3, 1)\nreturn (q @ k.mT).softmax(-1) @ k",
    ),
    "Extremes": Case("row", 1, {"x": ROWS}, "return x.amax(-1) - x.amin(-1)"),
    "Decoding": Case(
        "attention",
        2,
        {"q": "torch.randn(batch, 6, 2, width)", **dict.fromkeys("kv", "torch.randn(batch, 2, length, width)")},
        """
        k = k.repeat_interleave(3, dim=1)
        v = v.repeat_interleave(3, dim=1)
        return (q @ k.transpose(2, 3) / math.sqrt(q.size(-1))).softmax(-1) @ v
        """,
        sizes=(5, 1100, 24),
        shows="rows // 3",
    ),
    # The rest are large, which changes how they are written.
    "LargeGatedUnit": Case(
        "product",
        1,
        {"x": ROWS},
        "return F.gelu(self.gate(x)) * self.up(x)",
        "self.gate, self.up = nn.Linear(width, width + 3), nn.Linear(width, width + 3)",
        sizes=(8, 512, 1024),
        shows="up_weight_desc.load(",
    ),
    "LargeMatrices": Case(
        "product",
        2,
        {"x": ROWS, "y": ROWS},
        "return x.mT @ y",
        sizes=(8, 512, 1024),
        shows="descriptor(transposed_copy(",
    ),
    "LargeTables": Case(
        "row",
        1,
        dict.fromkeys("ab", "torch.randint(0, 50, (batch, length))"),
        "return self.norm(self.words(a) + self.kinds(b))",
        "self.words, self.kinds, self.norm = nn.Embedding(99, width), nn.Embedding(50, width), nn.LayerNorm(width)",
        sizes=(16, 512, 256),
    ),
    "LargeSum": Case(
        "product",
        2,
        {"x": "torch.randn(batch, width)"},
        "return torch.tanh(self.a(x)) * self.b(x)",
        "self.a, self.b = nn.Linear(width, 70), nn.Linear(width, 70)",
        sizes=(40, 1, 32768),
        shows="PARTS",
    ),
    "LargeCausal": Case(
        "attention",
        2,
        dict.fromkeys("qkv", HEADS),
        "return F.scaled_dot_product_attention(q, k, v, is_causal=True)",
        sizes=(8, 1024, 128),
        shows="transposed_copy(v.mT",
    ),
    "LargeGroups": Case(
        "row",
        2,
        {"x": "torch.randn(batch, width, length, 11)"},
        "return F.gelu(self.norm(x))",
        "self.norm = nn.GroupNorm(2, width)",
        sizes=(4, 2048, 32),
        shows="PARTS",
    ),
    "LargeColumns": Case("column", 2, {"x": ROWS}, "return x.std((0, 1))", sizes=(64, 2048, 32), shows="PARTS"),
    "LargeChannelsLast": Case(
        "row",
        2,
        {"x": IMAGE},
        "return self.norm(x.permute(0, 2, 3, 1))",
        "self.norm = nn.LayerNorm(width)",
        sizes=(256, 1, 128),
        shows="transposed_copy(x, 1, 3)",
    ),
    "LargeSmallImages": Case(
        "convolution",
        3,
        {"x": IMAGE},
        "return self.up(self.grouped(x).tanh())",
        """
        self.grouped = nn.Conv2d(width, 16, 3, padding=1, groups=2)
        self.up = nn.ConvTranspose2d(16, 5, (3, 1), 2, (1, 0), 1)
        """,
        sizes=(256, 1, 128),
        shows="tl.cdiv(KERNEL_HEIGHT - first_tap_h",
    ),
    "LargeStencil": Case(
        "window", 1, {"x": IMAGE}, "return F.avg_pool2d(x, 3, 1, 1) - x", sizes=(256, 1, 128), shows="max_contiguous"
    ),
}
