"""`--backward` reaches the prompt and the verdict, in `serve` and `generate`."""

import json

from llm.llm_server import LlmServer, chat
from llm.samples import fenced
from serve.serving import CASES, Served

TASK = CASES / "backward/task.py"
RIGHT = (CASES / "backward/accept_function.py").read_text()
UNSUMMED = (CASES / "backward/refuse_broadcast_not_summed.py").read_text()
FLAGS = ["--tasks", TASK, "--backward", "--device", "cpu"]


def test_a_server_pays_only_for_right_gradients(kettlecorn):
    with Served(kettlecorn, *FLAGS, "--no-store") as server:
        assert "torch.autograd.Function" in json.dumps(server.ask("/reset", {"task_id": "task"})[1])
        right, wrong = (server.ask("/judge", {"task_id": "task", "code": code})[1] for code in (RIGHT, UNSUMMED))
    assert right["reward"] > 0
    assert (wrong["reward"], wrong["metadata"]["verdict"]["reason"]) == (0, "gradient")


def test_a_model_is_asked_for_gradients_and_told_of_a_wrong_one(kettlecorn, tmp_path):
    with LlmServer(lambda request: chat(fenced(RIGHT if request.body["messages"][1:] else UNSUMMED))) as server:
        flags = ["--run-dir", tmp_path, "--model", "m", "--base-url", server.url, "--turns", 2]
        result = kettlecorn("generate", *FLAGS, *flags)
    assert result.returncode == 0, result.stderr
    record = json.loads(next(tmp_path.glob("trajectories/*.json")).read_text())
    assert "torch.autograd.Function" in record["prompt"] and ".grad" in record["turns"][0]["feedback"]
    assert [turn["verdict"]["reason"] for turn in record["turns"]] == ["gradient", "passed"]
