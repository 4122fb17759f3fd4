"""Tasks whose written pairs, together, allow every kind of mistake. No size is a power of two."""

import json

TASK = """import torch
from torch import nn
from torch.nn import functional as F


{classes}class Model(nn.Module):
    def __init__(self):
        super().__init__()
        {layers}

    def forward(self, {parameters}):
        {body}


{sizes}


def get_inputs():
    return [{inputs}]


def get_init_inputs():
    return []
"""
GATE = """class Gate(nn.Module):
    def forward(self, x):
        return torch.tanh(8 * x)


"""


def task(body, inputs, layers="pass", parameters="x", classes="", sizes="batch_size = 3"):
    return TASK.format(classes=classes, layers=layers, parameters=parameters, body=body, inputs=inputs, sizes=sizes)


SMALL = {
    "norm": task("return self.norm(x)", "torch.randn(batch_size, 29, 13)", "self.norm = nn.LayerNorm(13)"),
    "softmax": task("return x.softmax(-1)", "torch.randn(batch_size, 29, 37)"),
    "linear": task(
        "return self.gate(self.linear(x))",
        "torch.randn(batch_size, 25, 45)",
        "self.linear, self.gate = nn.Linear(45, 70), Gate()",
        classes=GATE,
    ),
    "attention": task(
        "q, k, v = (part.transpose(1, 2) for part in x.unbind(2))\n"
        "        return F.scaled_dot_product_attention(q, k, v)",
        "torch.randn(batch_size, 70, 3, 2, 12)",
    ),
    "convolution": task(
        "return self.conv(x)", "torch.randn(batch_size, 5, 19)", "self.conv = nn.Conv1d(5, 7, 3, 1, 1)"
    ),
    "scatter": task(
        "return x.new_zeros(7, 5).index_add(0, slots, x)",
        "torch.randn(300, 5), torch.randint(7, (300,))",
        parameters="x, slots",
    ),
}
LARGE = task(
    "return F.gelu(self.linear(x)) + x",
    "torch.randn(batch_size, 512)",
    "self.linear = nn.Linear(512, 512)",
    sizes="batch_size = 8192",
)


def trajectories_in(folder):
    return [json.loads(file.read_text()) for file in sorted(folder.glob("trajectories/*.json"))]


def summary_of(folder):
    return json.loads((folder / "generate_summary.json").read_text())
