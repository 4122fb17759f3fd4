import json
import re
from types import SimpleNamespace

import pytest

from llm.llm_server import LlmServer, chat, error

TASK = """import torch
import torch.nn as nn

class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(width, width) / 4)

    def forward(self, x):
        h = x @ self.weight
        {}

batch_size = 6
width = {}

def get_inputs():
    return [torch.randn(batch_size, width)]

def get_init_inputs():
    return [width]
"""
GOOD = "return h.tanh()"
FLAGS = ["--model", "m", "--only", "linear,tanh", "--core-ops", 1, "--supporting-ops", 1, "--json"]


def reply(line, width=16):
    return chat(f"Here it is.\n```python\n{TASK.format(line, width)}```\nEnjoy.")


# Each reply, and what the model is told of it.
CONVERSATION = [
    (chat("I would rather not."), "it holds no code"),
    (chat("```python\nimport torch\nclass Mod", finish="length"), "it was cut off"),
    (reply("return torch.tanh(h +)"), "SyntaxError"),
    (reply("return torch.tanh(k)"), "line 11, `return torch.tanh(k)`: NameError"),
    (reply("import os; os._exit(0)"), "exit"),
    (reply("return h.tanh() if h.sum() > 0 else h"), "depend on a tensor's values"),
    (reply("return h.sigmoid()  # tanh"), "not computed with tanh"),
    (reply("h.tanh(); return h"), "not computed with tanh"),
    (reply("return x.tanh()"), "not computed with linear"),
    (reply(GOOD, width=100_000), "the limit is"),
    (reply("return h.tanh().log()"), "NaN or infinity"),
    (reply("return h.tanh() + torch.rand_like(h)"), "different outputs"),
    (reply("return h.tanh().softmax(1).sum(1)"), "the same, or nearly"),
    (reply("return x + 1e-4 * h.tanh()"), "line 10, `h = x @ self.weight`, has almost no effect"),
    (reply("return torch.sin(3000 * h.tanh())"), "rounding errors"),
]


@pytest.fixture(scope="module")
def run(kettlecorn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tasks")
    with LlmServer([*(response for response, _ in CONVERSATION), reply(GOOD)]) as server:

        def synth(count):
            flags = ["--count", count, "--tries", len(CONVERSATION) + 1, "--base-url", server.url, *FLAGS]
            result = kettlecorn("synth", "-o", folder, *flags)
            assert result.returncode == 0, result.stderr
            return json.loads(result.stdout)

        first = synth(1)
        requests = list(server.requests)
        second = synth(2)
    return SimpleNamespace(folder=folder, first=first, second=second, requests=requests, all=server.requests)


def test_the_prompt_names_the_sampled_operators(run):
    prompt = run.requests[0].body["messages"][0]["content"]
    assert "- linear: `self.linear = nn.Linear(" in prompt and "- tanh: `" in prompt


@pytest.mark.parametrize("turn", range(len(CONVERSATION)))
def test_each_fault_goes_back_to_the_model(run, turn):
    messages = run.requests[turn + 1].body["messages"]
    assert len(messages) == 2 * turn + 3
    assert CONVERSATION[turn][1] in messages[-1]["content"]


def test_the_reply_that_passes_is_the_task(run):
    (text,) = (path.read_text() for path in run.folder.glob("*.py"))
    assert re.subn(r"\n\nWORKLOADS = .*", "", text) == (TASK.format(GOOD, 16), 1)
    assert (run.first["samples"], run.first["written"], run.first["mended"]) == (1, 1, 1)


def test_a_second_run_pays_only_for_new_tasks_and_drops_their_duplicates(run):
    assert (run.second["written"], run.second["dropped"]) == (1, {"duplicate": 3})
    assert len(run.all) == len(run.requests) + 3


def test_a_model_that_says_nothing_ends_the_run(kettlecorn, tmp_path):
    with LlmServer([chat(None)]) as server:
        result = kettlecorn("synth", "-o", tmp_path, "--count", 10_000, "-j", 1, "--base-url", server.url, *FLAGS)
    assert json.loads(result.stdout)["dropped"] == {"no_reply": len(server.requests)}
    assert len(server.requests) == 30 and "only 0 of 10000" in result.stderr


def test_a_spent_budget_keeps_the_tasks_that_it_paid_for(kettlecorn, tmp_path):
    with LlmServer([reply(GOOD)]) as server:
        flags = ["--count", 50, "--budget", 100, "--concurrency", 1, "--base-url", server.url, *FLAGS]
        result = kettlecorn("synth", "-o", tmp_path, *flags)
    assert result.returncode == 2 and "budget" in result.stderr
    assert json.loads(result.stdout)["written"] == len(list(tmp_path.glob("*.py"))) == len(server.requests) == 1


def test_other_sampling_is_refused_and_not_paid_for(kettlecorn, run):
    with LlmServer([reply(GOOD)]) as server:
        flags = ["--count", 1, "--tries", len(CONVERSATION) + 1, "--temperature", 0.5, "--base-url", server.url]
        result = kettlecorn("synth", "-o", run.folder, *flags, *FLAGS)
    assert result.returncode == 2 and "temperature was null" in result.stderr and not server.requests


def test_a_task_that_the_server_fails_on_waits_for_the_next_run(kettlecorn, tmp_path):
    with LlmServer([error(500, "boom"), reply(GOOD)]) as server:
        result = kettlecorn("synth", "-o", tmp_path, "--count", 1, "--retries", 0, "--base-url", server.url, *FLAGS)
    assert result.returncode == 2 and "boom" in result.stderr and len(server.requests) == 1
