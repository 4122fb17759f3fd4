"""A case: a call of an installed package's kernel, and the same computation in PyTorch."""

import re
import textwrap
from dataclasses import dataclass, field

ROWS = "torch.randn(37, 200)"  # neither size is a power of two, so every kernel needs its masks
SCALE = "1 + 0.3 * torch.randn(200)"
SHIFT = "0.3 * torch.randn(200)"

_IMPORTS = "import torch\nimport torch.nn.functional as F\n"

_GRADIENT = """
def gradient(function, x, upstream):
    with torch.enable_grad():
        x = x.detach().requires_grad_()
        return torch.autograd.grad(function(x), x, upstream.clone())[0]
"""

_MODEL = """
class {name}(torch.nn.Module):
    def __init__(self):
        super().__init__()
{weights}
    def forward(self, {inputs}):
{body}
"""

_INPUTS = """
def get_inputs():
    return [{}]

def get_init_inputs():
    return []
"""


@dataclass(frozen=True)
class Case:
    name: str
    function: str  # its full name, which `call` knows as `expert`
    inputs: dict[str, str]
    reference: str  # statements, of which the last is the result
    call: str  # likewise
    weights: dict[str, str] = field(default_factory=dict)
    kernel: str = ""  # part of the name of the kernel to damage, if not the first that is launched
    masked_load: int = 0  # which of its masked loads to damage, if the first one's mask hides nothing

    def _model(self, name: str, statements: str, finish: str = "{}") -> str:
        *steps, result = textwrap.dedent(statements).strip().splitlines()
        body = textwrap.indent("\n".join([*steps, "return " + finish.format(result)]), " " * 8)
        weights = "".join(f"        self.{key} = torch.nn.Parameter({value})\n" for key, value in self.weights.items())
        helper = _GRADIENT if "gradient(" in statements else ""
        return helper + _MODEL.format(name=name, weights=weights, inputs=", ".join(self.inputs), body=body)

    def gradients(self) -> list[str]:
        """The damages of `--backward`."""
        floats = [name for name, made in self.inputs.items() if "randint" not in made]
        return [f"{name}.grad" for name in (*floats, *(f"self.{weight}" for weight in self.weights))]

    def task(self) -> str:
        return _IMPORTS + self._model("Model", self.reference) + _INPUTS.format(", ".join(self.inputs.values()))

    def candidate(self, damage: str, configurations: int | None) -> str:
        lines = ["import triton", "from experts import damage, packages", f"expert = packages.find({self.function!r})"]
        if configurations is not None:
            lines.append(f"packages.limit_configurations({configurations})")
        if damage == "mask":
            lines.append(f"damage.drop_mask({self.kernel!r}, {self.masked_load})")
        if damage == "block":
            lines.append(f"damage.skip_last_block({self.kernel!r})")
        finish = "damage.scaled(({}))" if damage == "scale" else "{}"
        call = self.call
        if damage.endswith(".grad"):
            tensor = re.escape(damage.removesuffix(".grad"))
            call = re.sub(rf"\b{tensor}\b(?!\.)", r"damage.ScaledGradient.apply(\g<0>)", call)
        return _IMPORTS + "\n".join(lines) + "\n" + self._model("ModelNew", call, finish)
