"""The guides' commands are run as a reader would type them, and must print what the pages show."""

import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from llm.llm_server import LlmServer, chat

ROOT = Path(__file__).parents[2]
GUIDES = ["dataset", "scoring", "rl", "kernel"]
NEXT = "--- the next command ---"


def page_of(guide):
    return ROOT / "docs" / f"guide-{guide}.md"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.M | re.S)


def pattern_of(shown):
    """`...` stands for any text. Errors and sizes vary with the processor, and padding with them."""
    text = re.escape(re.sub(r" +", " ", shown))
    text = re.sub(r"\d+\\\.\d+(?=\\ KiB)|0\\\.\d{4,}", lambda _: r"[\d.e-]+", text)
    return text.replace(re.escape("...\n"), ".*").replace(re.escape("..."), ".*")


@pytest.mark.parametrize("guide", GUIDES)
def test_the_commands_print_what_the_guide_shows(guide, kettlecorn, tmp_path):
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page_of(guide), "console")), re.M)
    assert steps
    checkout = tmp_path / "kettlecorn"
    shutil.copytree(ROOT / "examples", checkout / "examples")
    commit = "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm examples"
    subprocess.run(commit, shell=True, cwd=checkout, check=True)
    answer = (ROOT / "examples/replies/level_0_problem_1_sample_0_kernel.py").read_text()
    with LlmServer([chat(f"```python\n{answer}```")]) as server:
        environment = {**kettlecorn.environment, "MODEL": "mine", "MODEL_URL": server.url, "CUDA_VISIBLE_DEVICES": ""}
        environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
        # `judge` exits with 1 for a wrong answer.
        script = "".join(f"{command}\n[ $? -le 1 ] || exit 2\necho '{NEXT}'\n" for command, _ in steps)
        result = subprocess.run(["bash", "-c", script], cwd=checkout, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    for (command, shown), printed in zip(steps, result.stdout.split(NEXT + "\n")[:-1], strict=True):
        assert re.fullmatch(pattern_of(shown), re.sub(r" +", " ", printed), re.S), f"$ {command}\n{printed}"


def test_the_readme_shows_what_its_command_writes(kettlecorn, tmp_path):
    (command,) = re.findall(r"^kettlecorn (build .*) --run-dir", (ROOT / "README.md").read_text(), re.M)
    assert kettlecorn(*command.split(), "--run-dir", tmp_path, cwd=ROOT).returncode == 0
    pair = kettlecorn("show", tmp_path, "RMSNorm", "--task", "--candidate").stdout
    module, kernel = blocks(ROOT / "README.md", "python")
    assert module in pair and kernel in pair


@pytest.mark.parametrize("guide", GUIDES)
def test_other_code_in_a_guide_is_run_elsewhere(guide):
    assert blocks(page_of(guide), "sh") == ["make\n. .venv/bin/activate\n"]  # `make test` starts with this
    examples = [path.read_text() for path in (ROOT / "examples").rglob("*.py")]
    for code in blocks(page_of(guide), "python"):
        assert any(textwrap.indent(code, " " * depth) in text for text in examples for depth in (0, 8)), code
