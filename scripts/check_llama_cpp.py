"""Runs `generate` and `eval` against a real llama.cpp server on the loopback address.

    pip install gguf transformers
    python scripts/check_llama_cpp.py [--server PATH/llama-server]

It converts HuggingFaceTB/SmolLM2-135M-Instruct to GGUF, and tries each API, a raw template, a wrong key and a prompt
that does not fit. That model is too small to write a kernel: this checks the conversation, not the answers.
"""

import argparse
import contextlib
import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read when the hub's client is imported
import gguf
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TASK = Path(__file__).resolve().parents[1] / "tests/judge/cases/relu/task.py"
KEY = secrets.token_hex(16)
CONTEXT = 2048
START_TOKEN = "<s>"


def convert(file: Path) -> None:
    """The start token is renamed and always added, as a Llama's is, so that a raw template could double it."""
    folder = Path(snapshot_download(MODEL, allow_patterns=["config.json", "tokenizer*.json", "model.safetensors"]))
    config = json.loads((folder / "config.json").read_text())
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    heads, key_heads = config["num_attention_heads"], config["num_key_value_heads"]
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(key_heads)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    vocabulary = tokenizer["model"]["vocab"]
    special = {token["id"] for token in tokenizer["added_tokens"]}
    tokens = [START_TOKEN, *sorted(vocabulary, key=vocabulary.get)[1:]]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType["CONTROL" if i in special else "NORMAL"] for i in range(len(tokens))])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(0)
    writer.add_add_bos_token(True)
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(json.loads((folder / "tokenizer_config.json").read_text())["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weight in load_file(folder / "model.safetensors").items():
        if groups := {"q_proj": heads, "k_proj": key_heads}.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring rows of a head, and transformers its two halves.
            weight = weight.reshape(groups, 2, -1, weight.shape[1]).transpose(1, 2).reshape(weight.shape)
        stored = weight.half() if weight.dim() > 1 else weight.float()
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), stored.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextlib.contextmanager
def serving(program: str, model: Path, threads: int) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = f"--host 127.0.0.1 --port {port} --offline --ctx-size {CONTEXT} --parallel 1 --threads {threads}".split()
    with model.with_suffix(".log").open("w+") as log:
        environment = os.environ | {"LLAMA_API_KEY": KEY}
        server = subprocess.Popen([program, "--model", model, *flags], env=environment, stdout=log, stderr=log)
        try:
            while server.poll() is None:
                with contextlib.suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.2)
            else:
                sys.exit(Path(log.name).read_text())
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()
            server.wait()


def expect(what: str, holds: bool, seen: object) -> None:
    print(f"{'ok' if holds else 'FAILED'}: {what}: {seen}", flush=True)
    if not holds:
        sys.exit(1)


def check(url: str, folder: Path) -> None:
    def kettlecorn(command: str, name: str, *flags: object, key: str = KEY) -> subprocess.CompletedProcess[str]:
        words = [sys.executable, "-m", "kettlecorn", command, "--tasks", TASK, "--run-dir", folder / name, *flags]
        environment = os.environ | {"OPENAI_API_KEY": key, "ANTHROPIC_API_KEY": key}
        return subprocess.run([*map(str, words), "--json"], env=environment, capture_output=True, text=True)

    def generate(name: str, *flags: object, tokens: int = 24, key: str = KEY) -> subprocess.CompletedProcess[str]:
        common = ["--model", "smol", "--base-url", url, "--temperature", 0, "--max-tokens", tokens]
        return kettlecorn("generate", name, *common, *flags, key=key)

    def turns(name: str) -> list[dict[str, Any]]:
        return list(json.loads(next((folder / name / "trajectories").iterdir()).read_text())["turns"])

    def template(text: str) -> list[object]:
        (folder / "template.txt").write_text(text)
        return ["--template", folder / "template.txt"]

    for api in ("chat", "anthropic"):
        generate(api, "--api", api).check_returncode()
        [turn] = turns(api)
        is_cut = (turn["finish"], turn["output_tokens"]) == ("cut_off", 24)
        expect(f"{api} keeps to the limit", is_cut and turn["input_tokens"] > 500, repr(turn["reply"]))
    counts = [turns(api)[0]["input_tokens"] for api in ("chat", "anthropic")]
    expect("both count the prompt alike, though the second was cached", counts[0] == counts[1], counts)
    requests = json.loads(generate("chat", "--api", "chat").stdout)["requests"]
    expect("the same command pays for nothing", (requests["replies"], requests["reused"]) == (0, 1), requests)

    result = generate("code", *template("Repeat this code in a Python block.\n```python\n{task}```"), tokens=8192)
    expect("a whole reply gives a file", json.loads(result.stdout)["outcomes"] == {"answered": 1}, result.returncode)
    result = kettlecorn("eval", "code", "--device", "cpu", "-j", 1)
    expect("eval scores it", result.returncode == 0, json.loads(result.stdout)["levels"][0]["correct"])

    generate("plain", "--api", "completions", *template("{task}")).check_returncode()
    generate("raw", *template(START_TOKEN + "{task}")).check_returncode()
    counts = [turns(name)[0]["input_tokens"] for name in ("plain", "raw")]
    expect("a raw template's start token is not doubled", counts[0] == counts[1], counts)

    for api in ("chat", "completions", "anthropic"):
        result = generate(f"long-{api}", "--api", api, *template("word " * 2 * CONTEXT + "{task}"))
        [turn] = turns(f"long-{api}")
        expect(f"{api} finds a long prompt too long", turn["finish"] == "too_long", turn["error"])
    result = generate("refused", key="another key")
    expect("a wrong key stops it", result.returncode == 2 and "refused the key" in result.stderr, result.stderr.strip())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--server", default="llama-server", help="the program")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        model = Path(name) / "model.gguf"
        convert(model)
        with serving(options.server, model, options.threads) as url:
            check(url, Path(name))


if __name__ == "__main__":
    main()
