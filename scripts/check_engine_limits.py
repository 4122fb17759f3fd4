"""Runs `generate` against vLLM's and SGLang's own checks of a request's length, on a machine with no GPU.

    pip install --no-deps --python-version 3.12 --only-binary :all: --target /tmp/engines vllm sglang
    python scripts/check_engine_limits.py /tmp/engines

Neither engine starts without a GPU. So the `if` statements that refuse a request are cut from their source by the
words of their messages, and run behind the tests' server. A release that rewords one fails here.
"""

import ast
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Optional

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))
from llm.llm_server import LlmServer, Request, Response, chat, error  # noqa: E402

ENGINES = Path(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
CONTEXT = 4096
Check = Callable[[dict[str, Any]], str | None]


def find_check(file: str, words: str) -> Check:
    """The outermost `if` that has these words, as a function from its variables to its complaint."""
    tree = ast.parse((ENGINES / file).read_text())
    statement = next((one for one in ast.walk(tree) if isinstance(one, ast.If) and words in ast.unparse(one)), None)
    module = ast.parse("def check(): pass")
    module.body[0].body = [statement or sys.exit(f"{file} no longer says {words!r}")]
    code = compile(module, file, "exec")

    def check(variables: dict[str, Any]) -> str | None:
        exec(code, variables)
        try:
            return variables["check"]()
        except ValueError as refusal:
            return str(refusal)

    return check


def sglang() -> Callable[[int, int], str | None]:
    managers = "sglang/srt/managers"
    cap = find_check("sglang/srt/entrypoints/openai/serving_chat.py", "max_completion_tokens is too large")
    total = find_check(f"{managers}/tokenizer_manager.py", "Requested token count exceeds")
    shared: dict[str, Any] = {"Optional": Optional}
    for one in ast.parse((ENGINES / managers / "utils.py").read_text()).body:
        if getattr(one, "name", "") in ("get_context_length_sentence", "get_input_length_error"):
            exec(ast.unparse(one), shared)
    server = SimpleNamespace(validate_total_tokens=True, allow_auto_truncate=False, max_req_len=CONTEXT)
    shared |= {"self": server, "get_serving": lambda: server, "validate_max_output_tokens": True}

    def refusal(prompt: int, limit: int) -> str | None:
        room = {"max_new_tokens": limit, "input_token_num": prompt, "context_max_new_tokens": CONTEXT - prompt}
        return (
            cap(shared | {"max_output_tokens": limit, "server_context_length": CONTEXT})
            or shared["get_input_length_error"](prompt, CONTEXT, is_multimodal=False)
            or total(shared | room)
        )

    return refusal


def vllm() -> Callable[[int, int], str | None]:
    cap = find_check("vllm/renderers/params.py", "Please request fewer output tokens")
    length = find_check("vllm/renderers/params.py", "even without any output tokens")
    names = {"max_output_tokens_param": "max_completion_tokens", "max_total_tokens_param": "max_model_len"}
    shared = {"self": SimpleNamespace(max_total_tokens=CONTEXT, **names), "max_total_tokens": CONTEXT}
    shared |= {"max_input_tokens": CONTEXT, "VLLMValidationError": lambda message, **_: ValueError(message)}
    return lambda prompt, limit: cap(shared | {"max_output_tokens": limit}) or length(shared | {"tokens": [0] * prompt})


def generate(refusal: Callable[[int, int], str | None], prompt: int) -> tuple[list[str], list[int]]:
    def answer(request: Request) -> Response:
        message = refusal(prompt, request.body["max_completion_tokens"])
        return error(400, message) if message else chat("```python\nx = 1\n```")

    with LlmServer(answer) as server, tempfile.TemporaryDirectory() as folder:
        flags = ["--tasks", ROOT / "tests/judge/cases/relu/task.py", "--run-dir", folder, "--model", "m", "--json"]
        command = [sys.executable, "-m", "kettlecorn", "generate", *flags, "--base-url", server.url]
        subprocess.run(command, capture_output=True)
        outcomes = [json.loads(file.read_text())["outcome"] for file in Path(folder).glob("trajectories/*")]
    return outcomes, [request.body["max_completion_tokens"] for request in server.requests]


def main() -> None:
    for engine in (sglang, vllm):
        refusal = engine()
        for prompt, expected in ((1000, "answered"), (5000, "too_long")):
            outcomes, limits = generate(refusal, prompt)
            print(f"{engine.__name__}, a prompt of {prompt} in a context of {CONTEXT}: {outcomes} after {limits}")
            if outcomes != [expected] or (expected == "answered" and limits[-1] < (CONTEXT - prompt) * 7 / 8):
                sys.exit(f"it should be {expected}, with most of the room that the context has")


if __name__ == "__main__":
    main()
