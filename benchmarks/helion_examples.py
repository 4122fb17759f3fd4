"""Whether the judge passes Helion's own examples, and refuses damaged copies of them.

    pip install helion==1.4.0
    python benchmarks/helion_examples.py HELION_CHECKOUT [--filter REGEX] [--device cpu|cuda]

Each example's file is judged as it is, under strict rules, with a function added that calls its kernel. In the damaged
copy that function gives the kernel one input scaled by 1.1. Other flags go to `kettlecorn judge`. The exit status is 1
if an example is refused or a damaged copy is not.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Case:
    call: str  # of the example's kernel
    reference: str
    inputs: dict[str, str]  # the first is the one that is scaled

    def task(self) -> str:
        return (
            f"import torch\nimport torch.nn.functional as F\n\n\ndef case({', '.join(self.inputs)}):\n"
            f"    return {self.reference}\n\n\ndef get_inputs():\n    return [{', '.join(self.inputs.values())}]\n"
        )

    def candidate(self, example: str, damaged: bool) -> str:
        first = next(iter(self.inputs))
        damage = f"    {first} = {first} * 1.1\n" if damaged else ""
        return f"{example}\n\n\ndef case({', '.join(self.inputs)}):\n{damage}    return {self.call}\n"


def drawn(*shape: int, dtype: str = "float32") -> str:
    return f"torch.randn({list(shape)}, dtype=torch.{dtype})"


ROWS = drawn(96, 768)
HEADS = drawn(2, 4, 128, 64, dtype="float16")
CASES = {
    "add": Case("add(x, y)", "x + y", {"x": ROWS, "y": ROWS}),
    "exp": Case("exp_fwd(x)", "x.exp()", {"x": ROWS}),
    "sum": Case("sum_kernel(x)", "x.sum(-1)", {"x": ROWS}),
    "softmax": Case("softmax_two_pass(x)", "x.softmax(1)", {"x": ROWS}),
    "rms_norm": Case("rms_norm_fwd(x, w, 1e-5)[0]", "F.rms_norm(x, w.shape, w, 1e-5)", {"w": drawn(768), "x": ROWS}),
    "layer_norm": Case(
        "layer_norm_fwd(x, [768], w, b)[0]",
        "F.layer_norm(x, [768], w, b)",
        {"w": drawn(768), "b": drawn(768), "x": ROWS},
    ),
    "swiglu": Case("_swiglu_fwd(a, b)", "F.silu(a) * b", {"a": ROWS, "b": ROWS}),
    "geglu": Case("_geglu(a, b)", "F.gelu(a, approximate='tanh') * b", {"a": ROWS, "b": ROWS}),
    "matmul": Case(
        "matmul(x, y)", "x @ y", {"x": drawn(96, 256, dtype="float16"), "y": drawn(256, 160, dtype="float16")}
    ),
    "bmm": Case(
        "bmm(x, y)", "x @ y", {"x": drawn(4, 64, 128, dtype="float16"), "y": drawn(4, 128, 96, dtype="float16")}
    ),
    "attention": Case(
        "attention_output(q, k, v)", "F.scaled_dot_product_attention(q, k, v)", {"v": HEADS, "q": HEADS, "k": HEADS}
    ),
    "embedding": Case("embedding(x, w)", "F.embedding(x, w)", {"w": ROWS, "x": "torch.randint(96, [16, 32])"}),
    "concatenate": Case("concat2d_dim1(x, y)", "torch.cat([x, y], 1)", {"x": ROWS, "y": drawn(96, 200)}),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--filter", default="")
    options, flags = parser.parse_known_args()
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as batch:
        for name in filter(re.compile(options.filter).search, CASES):
            example = (options.checkout / "examples" / f"{name}.py").read_text()
            for copy in ("intact", "damaged"):
                reply = f"````python\n{CASES[name].candidate(example, copy == 'damaged')}````"
                print(json.dumps({"id": f"{name} {copy}", "task": CASES[name].task(), "reply": reply}), file=batch)
        batch.flush()
        command = [sys.executable, "-m", "kettlecorn", "judge", "--batch", batch.name, "--rules", "strict", "--json"]
        faults = 0
        with subprocess.Popen([*command, *flags], stdout=subprocess.PIPE) as process:
            for verdict in map(json.loads, process.stdout or ()):
                is_intact = verdict["candidate"].endswith("intact")
                faults += verdict["status"] != ("correct" if is_intact else "wrong")
                why = verdict["message"][:300] if is_intact or verdict["status"] != "wrong" else ""
                print(f"{verdict['candidate']:22} {verdict['status']} ({verdict['reason']}) {why}", flush=True)
    return int(faults > 0 or process.returncode not in (0, 1))


if __name__ == "__main__":
    sys.exit(main())
