"""One server, played by OpenEnv's own client, by plain HTTP and by ours."""

import asyncio
import importlib
import json
import os
import pickle
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import kettlecorn as api
import kettlecorn.trl as for_trl
from judge.ranks import sources as ranks
from kettlecorn import verl
from serve.serving import CONSTANT, IN_TORCH, RELU, RIGHT, WRONG, Served, slow, wait_for, write_tasks

os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", GRADIO_ANALYTICS_ENABLED="False")
openenv = pytest.importorskip("openenv.core.generic_client")
connect = pytest.importorskip("websockets.sync.client").connect

TASK = "level1/19_ReLU"


@pytest.fixture(scope="module")
def run_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("run")


@pytest.fixture(scope="module")
def server(kettlecorn, tmp_path_factory, run_dir):
    tasks = write_tasks(tmp_path_factory.mktemp("tasks"))
    flags = ["--device", "cpu", "-j", 2, "--queue", 3, "--timeout", 300, "--deadline", 1200, "--run-dir", run_dir]
    with Served(kettlecorn, *flags, env={"KERNELBENCH_DIR": str(tasks)}) as served:
        yield served


def stock_client(server, **options):
    return openenv.GenericEnvClient(base_url=server.url, message_timeout_s=600, **options).sync()


def exchange(websocket, kind, data=None):
    websocket.send(json.dumps({"type": kind, "data": data}))
    return json.loads(websocket.recv())["data"]


def occupy(server):
    """Fills both of the server's slots, until the connections are closed."""
    held = [server.start("/judge", {"task_id": TASK, "code": slow(600, name)}) for name in "ab"]
    wait_for(lambda: server.metric("running_jobs") == 2)
    return held


@pytest.fixture(scope="module")
def played(server):
    answers = ["I cannot.", WRONG, IN_TORCH, f"<think>Easy.</think>Here:\n```python\n{RIGHT}```\nDone."]
    with stock_client(server) as env:
        results = [env.reset(task_id=TASK, episode_id="played"), *(env.step({"code": code}) for code in answers)]
        with pytest.raises(RuntimeError, match="episode is done"):
            env.step({"code": RIGHT})
        return results, env.state()


def test_the_stock_client_plays_an_episode(played):
    results, state = played
    seen = [result.observation for result in results]
    assert "torch.relu(x)" in seen[0]["problem"] and seen[0]["max_turns"] == 4
    assert [one["stage"] for one in seen] == ["ready", "format", "correctness", "format", "correctness"]
    assert [one["correct"] for one in seen] == [None, False, False, False, True]
    assert [one["turn"] for one in seen] == [0, 1, 2, 3, 4]
    assert [result.reward for result in results] == [0, 0, 0, 0, 0.3]
    assert [result.done for result in results] == [False] * 4 + [True]
    assert 0.9 < seen[2]["max_abs_err"] <= 1 and "negated inputs" in seen[2]["feedback"]
    assert seen[4]["speedup"] is None and "not timed" in seen[4]["feedback"] and not results[4].metadata["timed"]
    assert (state["episode_id"], state["step_count"], state["level"]) == ("played", 4, 1)
    assert [turn["status"] for turn in state["history"]] == ["compile_error", "wrong", "rejected", "correct"]


def test_with_no_gpu_a_correct_answer_ends_the_episode(kettlecorn, server, run_dir):
    with stock_client(server) as env:
        env.reset(task_id=TASK, episode_id="at once")
        result = env.step({"code": RIGHT})
        with pytest.raises(RuntimeError, match="episode is done"):
            env.step({"code": RIGHT + "# again"})
    assert (result.reward, result.done, result.observation["turn"]) == (0.3, True, 1)
    assert "faster" not in result.observation["feedback"]
    exported = map(json.loads, kettlecorn("episodes", run_dir, "--json").stdout.splitlines())
    assert [one["done"] for one in exported if one["episode_id"] == "at once"] == [True]


def test_no_answer_is_paid_0_for_the_language_that_it_was_asked_for(server):
    code = f"{RIGHT}int('no CUDA-capable device')"  # the driver's words, without a minute of nvcc
    judge = api.Judge(server.url)
    with api.Env(judge) as env:
        env.reset(task_id=TASK, language="cuda")
        with pytest.raises(api.ServerError, match="cannot run"):
            env.step(code)
    with pytest.raises(ValueError, match="no GPU"):
        for_trl.rows(judge, language="cuda")


def test_a_datasets_row_may_have_missing_values(server):
    row = {"task_id": TASK, "score": float("nan"), "bounds": [float("-inf")], "seed": float("nan"), "max_turns": 2.0}
    assert server.ask("/reset", row)[1]["observation"]["max_turns"] == 2
    with connect(server.ws) as websocket:
        assert exchange(websocket, "reset", row)["observation"]["task_id"] == TASK


def test_a_reply_that_loops_gets_its_verdict(server):
    looping = f"```python\nx = {'a + ' * 240_000}\n```\nNo, this:\n```python\n{RIGHT}```"
    many_fields = {str(number): 0 for number in range(70_000)}
    assert server.ask("/judge", {"task_id": TASK, "code": looping})[1]["reward"] == 0.3
    assert server.ask("/reset", {**many_fields, "task_id": TASK})[0] == 200


def test_a_client_that_leaves_while_its_message_is_read_leaves_no_work(server):
    cancelled = server.metric("cancelled_total")
    server.start("/judge", {"task_id": TASK, "code": f"{slow(600)}x = ({'1, ' * 300_000})"}).close()
    wait_for(lambda: server.metric("cancelled_total") == cancelled + 1 and server.metric("running_jobs") == 0)


def test_the_schema_describes_the_observation_and_needs_only_code(server, played):
    jsonschema = pytest.importorskip("jsonschema")
    schema = server.ask("/schema")[1]
    assert schema["action"]["required"] == ["code"] and schema["action"]["title"] != "Action"
    for result in played[0]:
        jsonschema.validate(result.observation, {**schema["observation"], "additionalProperties": False})
    jsonschema.validate(played[1], {**schema["state"], "additionalProperties": False})


def test_openenv_validates_the_server_and_the_manifest(server):
    runner = pytest.importorskip("typer.testing").CliRunner()
    app = importlib.import_module("openenv.cli.__main__").app
    for arguments in (["--url", server.url], [str(Path(__file__).parents[2]), "--level", "static"]):
        result = runner.invoke(app, ["validate", *arguments])
        assert result.exit_code == 0 and "Verdict: PASS" in result.output, result.output


def test_a_bad_task_is_never_dealt_and_splits_are_kept(server):
    with stock_client(server) as env:
        assert {env.reset(seed=seed).observation["task_id"] for seed in range(12)} == {TASK}
        assert env.reset(seed=0, split="eval").observation["task_id"] == "level1/3_Held"
        assert "load_inline" in env.reset(language="cuda").observation["problem"]
        with pytest.raises(RuntimeError, match="cannot be scored: its output is the same"):
            env.reset(task_id="level1/2_Constant")
        with pytest.raises(RuntimeError, match="call reset before step"):
            env.step({"code": RIGHT})
    assert server.metric("bad_tasks") == 1


def test_bad_messages_get_errors_and_use_no_turn(server):
    with connect(server.ws) as websocket:
        assert exchange(websocket, "step", {"code": RIGHT})["reason"] == "no_episode"
        assert exchange(websocket, "reset", {"task_id": "nope"})["reason"] == "unknown_task"
        assert exchange(websocket, "reset", {"split": "test"})["message"] == "`split` must be one of all, train, eval"
        exchange(websocket, "reset", {"task_id": TASK, "max_turns": 2})
        assert exchange(websocket, "dance")["code"] == "UNKNOWN_TYPE"
        for data in ({}, {"code": 1}, {"code": "", "language": "rust"}, [1]):
            assert exchange(websocket, "step", data)["code"] == "VALIDATION_ERROR"
        assert "at most 1 MiB" in exchange(websocket, "step", {"code": "#" * (3 << 20)})["message"]
        for text in ("{", b"\xff\xfe", "[" * 100_000):
            websocket.send(text)
            assert json.loads(websocket.recv())["data"]["code"] == "INVALID_JSON"
        assert exchange(websocket, "state")["step_count"] == 0
    assert server.ask("/step", b"#" * (3 << 20))[0] == 413
    assert server.ask("/step", {"action": {"code": RIGHT}})[1]["reason"] == "no_episode"
    assert [server.ask("/reset")[0], server.ask("/nowhere")[0], server.ask("/reset", b"{")[0]] == [405, 404, 400]
    with socket.create_connection(server.url.removeprefix("http://").split(":")) as raw:
        raw.sendall(b"hello\r\n\r\n")
        assert b"the request is not HTTP" in raw.recv(4096)


def test_half_a_surrogate_pair_spares_no_answer_its_verdict(server):
    code = "raise KeyError(ascii('\ud83d \U0001f600 \udc00' + r'\\ud83d'))"
    feedback = server.ask("/judge", {"task_id": TASK, "code": f"```python\n{code}\n```"})[1]["observation"]["feedback"]
    assert "ufffd U0001f600 ufffdud83d" in feedback.replace("\\", "")


def test_a_worker_killed_from_outside_is_not_the_answers_fault(server, played):
    before = server.descendants()
    waiting = server.start("/judge", {"task_id": TASK, "code": "import os\nos.mkdir('begun')\n" + slow(3)})
    # Its scratch folder is its working directory, and the folder there shows that the answer's own code is running.
    wait_for(lambda: any(Path(f"/proc/{pid}/cwd/begun").exists() for pid in server.descendants() - before))
    for pid in server.descendants() - before:
        os.kill(pid, signal.SIGKILL)
    assert server.finish(waiting)[1]["reward"] == 0.3
    result = server.ask("/judge", {"task_id": TASK, "code": "import os\nos.kill(os.getpid(), 9)"})[1]
    assert (result["reward"], result["metadata"]["verdict"]["reason"]) == (0, "crash")


def test_pages_of_other_sites_are_refused(server):
    for headers in ({"Origin": "http://page.example"}, {"Origin": "null"}, {"Host": "rebound.example"}):
        assert server.ask("/reset", {}, headers)[0] == 403
    assert server.ask("/metadata", None, {"Origin": server.url})[0] == 200
    with pytest.raises(Exception, match="403"), connect(server.ws, origin="http://page.example"):
        pass


def test_an_episode_over_http_takes_a_repeated_step_once(server):
    episode = server.ask("/reset", {"task_id": TASK, "episode_id": "a b/c"})[1]["metadata"]["episode_id"]
    step = {"episode_id": episode, "action": {"code": WRONG}, "request_id": "first"}
    first, second = server.ask("/step", step), server.ask("/step", step)
    assert first == second and first[1]["observation"]["turn"] == 1
    assert "other code" in server.ask("/step", {**step, "action": {"code": RIGHT}})[1]["message"]
    assert server.ask("/state?episode_id=a%20b%2Fc")[1]["step_count"] == 1
    assert server.ask("/close", {"episode_id": episode})[1]["closed"]
    assert server.ask("/step", step)[1]["reason"] == "no_episode"


def test_after_a_failed_reset_no_answer_meets_the_old_task(server):
    assert server.ask("/reset", {"task_id": TASK, "episode_id": "reused"})[0] == 200
    assert server.ask("/reset", {"task_id": "nope", "episode_id": "reused"})[0] == 404
    assert server.ask("/step", {"episode_id": "reused", "action": {"code": RIGHT}})[1]["reason"] == "no_episode"


def test_an_action_over_http_has_its_own_time_limit(server):
    episode = server.ask("/reset", {"task_id": TASK})[1]["metadata"]["episode_id"]
    action = {"code": RIGHT, "metadata": {"timeout_s": "soon"}}
    assert "timeout_s" in server.ask("/step", {"episode_id": episode, "action": action})[1]["message"]


def test_the_python_verdict_has_every_field_of_a_multi_rank_one(server):
    task, answer = ranks.SQUARES, ranks.code(ranks.SUM.replace("x * x", "launch(x)"))
    verdict = api.Judge(server.url).judge(task, answer).verdict
    assert (verdict.status, verdict.ranks, verdict.placement) == ("correct", 2, "cpu")
    assert verdict.collectives == [api.Collective("all_reduce", 1, 1600)]
    sent = server.ask("/judge", {"task": task, "code": answer})[1]["metadata"]["verdict"]
    assert set(sent) - set(vars(verdict)) == {"candidate", "imported"}, "these name files, and a request has none"


def test_pings_are_answered_and_a_client_that_leaves_cancels_its_work(server):
    with connect(server.ws) as websocket:
        exchange(websocket, "reset", {"task_id": TASK})
        before, cancelled = server.descendants(), server.metric("cancelled_total")
        websocket.send(json.dumps({"type": "step", "data": {"code": slow(600)}}))
        wait_for(lambda: server.descendants() - before)
        assert websocket.ping().wait(120) and server.metric("running_jobs") == 1
    wait_for(lambda: server.metric("running_jobs") == 0)
    assert server.descendants() <= before and server.metric("cancelled_total") == cancelled + 1
    assert server.metric('steps_total{status="timeout"}') == 0


def test_identical_code_in_flight_is_judged_once(server):
    held = occupy(server)
    jobs, coalesced = server.metric("jobs_total"), server.metric("coalesced_total")
    replies = [f"Try {number}:\n```python\n{RIGHT}```" for number in range(4)]
    waiting = [server.start("/judge", {"task_id": TASK, "code": reply}) for reply in replies]
    wait_for(lambda: server.metric("coalesced_total") == coalesced + 3)
    for connection in [waiting.pop(0), *held]:  # the first to ask leaves too
        connection.close()
    assert [server.finish(connection)[1]["reward"] for connection in waiting] == [0.3] * 3
    assert server.metric("jobs_total") == jobs + 1
    wait_for(lambda: server.metric("running_jobs") == 0)


def test_a_full_queue_refuses_at_once_and_the_greedy_client_first(server):
    def send(client, name, **more):
        body = {"task_id": TASK, "code": f"{name} = 1", **more}
        return server.start("/judge", body, {"X-Kettlecorn-Client": client})

    held = occupy(server)
    status, error = server.finish(send("hasty", "x", timeout_s=0.001))
    assert (status, error["reason"], error["code"]) == (503, "busy", "CAPACITY_REACHED") and error["retry_after"] >= 1
    greedy = []
    for name in "abc":
        greedy.append(send("greedy", name))
        wait_for(lambda: server.metric("queued_jobs") == len(greedy))
    assert "3 jobs wait" in server.finish(send("greedy", "d"))[1]["message"]
    modest = send("modest", "e")
    assert server.finish(greedy.pop())[1]["reason"] == "busy"
    for connection in held + greedy:
        connection.close()
    assert server.finish(modest)[1]["observation"]["stage"] == "format"
    wait_for(lambda: server.metric("running_jobs") == 0)


def test_a_step_that_outlasts_the_client_is_picked_up_by_its_retry(server):
    with connect(server.ws) as websocket:
        exchange(websocket, "reset", {"task_id": TASK})
        jobs = server.metric("jobs_total")
        error = exchange(websocket, "step", {"code": slow(1), "metadata": {"timeout_s": 0.01}})
        assert error["reason"] == "pending" and error["retry_after"] == 1
        wait_for(lambda: server.metric("jobs_total") == jobs + 1)
        result = exchange(websocket, "step", {"code": slow(1)})
    assert (result["reward"], result["observation"]["turn"], server.metric("jobs_total")) == (0.3, 1, jobs + 1)


def test_rollouts_of_a_task_meet_the_same_hidden_inputs(server, played):
    again = server.ask("/judge", {"task_id": TASK, "code": WRONG + "# another rollout\n"})[1]
    assert again["observation"]["feedback"] == played[0][2].observation["feedback"]


def test_the_python_judge(server, tmp_path):
    (tmp_path / "task.py").write_bytes(b"\xef\xbb\xbf" + RELU.replace("\n", "\r\n").encode())
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        down = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(api.ServerError, match="cannot reach"):
            api.Judge(down).judge(TASK, RIGHT)
        judge = pickle.loads(pickle.dumps(api.Judge([down, server.url], deadline=1200)))
        # More than the slots and the queue hold, so some are refused and sent again.
        pairs = [(tmp_path / "task.py", RIGHT), (CONSTANT, RIGHT), ("nope", RIGHT)]
        results = judge.judge_many(pairs + [(TASK, f"{RIGHT}raise KeyError({number})") for number in range(6)])
    assert (results[0].reward, results[0].verdict.status, results[0].verdict.pure) == (0.3, "correct", True)
    assert [result.reason for result in results[1:3]] == ["bad_task", "unknown_task"]
    assert all(f"KeyError: {number}" in result.feedback for number, result in enumerate(results[3:]))
    with pytest.raises(api.ServerError, match=r"no answer within 0\.5 s"):
        api.Judge(server.url).judge(TASK, slow(600), deadline=0.5)
    wait_for(lambda: server.metric("running_jobs") == 0)


def test_the_python_environment(server):
    judge = api.Judge(server.url)
    envs = [api.Env(judge), api.Env(judge)]
    assert all(RELU.strip() in start.problem for start in api.Env.reset_many(envs, [TASK] * 2))
    assert [(one.turn, one.correct) for one in api.Env.step_many(envs, [WRONG, "pass"])] == [(1, False)] * 2
    assert envs[1].step("pass").turn == 2


def test_trl_and_verl(server):
    judge = api.Judge(server.url)
    rows = for_trl.rows(judge)
    assert [row["task_id"] for row in rows] == [TASK] and "4 times" not in rows[0]["prompt"][0]["content"]
    completions = [[{"role": "assistant", "content": text}] for text in (RIGHT, "No.", RIGHT)]
    with pytest.warns(UserWarning, match="1 of 3 completions got no verdict"):
        rewards = for_trl.Reward(judge)(completions=completions, task_id=[TASK, TASK, "level1/2_Constant"], prompts=[])
    assert rewards == [0.3, 0, None]
    overlong = " " * (2 << 20)
    assert for_trl.Reward(judge)(completions=[overlong], task_id=[TASK]) == [0]

    environment = for_trl.Environment(judge)
    assert "submit" in environment.reset(prompt=[], task_id=TASK) and environment.get_reward() == 0
    assert ["is correct" in asyncio.run(environment.submit(code)) for code in (RIGHT, RIGHT)] == [True, False]
    assert environment.get_reward() == 0.3

    [row] = verl.rows(judge)
    assert (row["prompt"], row["reward_model"]["ground_truth"]) == (rows[0]["prompt"], TASK)
    score = verl.compute_score(data_source="", solution_str=RIGHT, ground_truth=TASK, extra_info={}, url=server.url)
    assert score == {"score": 0.3, "acc": 1, "speedup": 0}
    scores = verl.compute_score_batch([""] * 2, ["No.", overlong], [TASK] * 2, [None] * 2, url=server.url)
    assert [one["score"] for one in scores] == [0, 0]


def test_the_client_imports_neither_torch_nor_more_than_it_must():
    code = (
        "import sys, kettlecorn; a = 'http.client' in sys.modules; kettlecorn.Judge; print(a, 'torch' in sys.modules)"
    )
    folder = Path(api.__file__).parents[1]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True) == "False False\n"


def test_episodes_give_turns_preferences_and_a_page(kettlecorn, played, run_dir, tmp_path):
    def exported(kind):
        assert kettlecorn("export", run_dir, "--format", kind, "-o", tmp_path / kind).returncode == 0
        return [json.loads(line) for line in (tmp_path / kind).read_text().splitlines()]

    [row] = [one for one in exported("turns") if one["messages"][1]["content"] == "I cannot."]
    first, *steps = (result.observation for result in played[0])
    told = [first["problem"], *(step["feedback"] for step in steps[:-1])]
    assert [message["content"] for message in row["messages"][::2]] == told
    assert [message["weight"] for message in row["messages"][1::2]] == [0, 0, 0, 1]
    assert (row["task_id"], row["level"], row["problem_id"]) == (TASK, 1, 19)
    rejected = [one["rejected"][0]["content"] for one in exported("preference") if one["task_id"] == TASK]
    assert all(f"```python\n{code.strip()}\n```" in rejected for code in (WRONG, IN_TORCH))
    assert "trajector" in kettlecorn("report", run_dir, "-o", tmp_path / "page.html").stdout


def test_episodes_are_exported_and_judged_again(kettlecorn, server, played, run_dir, tmp_path):
    exported = [json.loads(line) for line in kettlecorn("episodes", run_dir, "--json").stdout.splitlines()]
    episode = next(one for one in exported if one["episode_id"] == "played")
    assert (episode["task"], episode["problem"], episode["done"]) == (RELU, played[0][0].observation["problem"], True)
    assert [step["reward"] for step in episode["steps"]] == [0, 0, 0, 0.3]
    assert episode["steps"][3]["code"].strip() == RIGHT.strip() and "<think>" in episode["steps"][3]["reply"]

    with api.Env(server.url) as env:
        env.reset(split="eval")
        for code in (WRONG, IN_TORCH):
            env.step(code)
    flags = ["--task-id", "level1/3_Held", "--device", "cpu", "--rules", "none", "--reward", "correctness"]
    result = kettlecorn("episodes", run_dir, "--judge", *flags, "-o", tmp_path / "again.jsonl")
    assert result.returncode == 0 and "turn 2 (level1/3_Held): rejected is now correct" in result.stdout
    wrong, in_torch = json.loads((tmp_path / "again.jsonl").read_text())["steps"]
    assert wrong["again"]["verdict"] == wrong["verdict"], "the seeds are the server's"
    assert (in_torch["reward"], in_torch["again"]["reward"]) == (0, 1)
    result = kettlecorn("episodes", run_dir, "--task-id", "nope", "-o", tmp_path / "again.jsonl")
    assert result.returncode == 2 and (tmp_path / "again.jsonl").read_text()
    assert "holds no episodes" in kettlecorn("episodes", tmp_path).stderr


def test_sigterm_drains(server):
    """It ends the server, so it comes last."""
    with connect(server.ws) as websocket:
        exchange(websocket, "reset", {"task_id": TASK})
        held = occupy(server)
        websocket.send(json.dumps({"type": "step", "data": {"code": RIGHT}}))
        wait_for(lambda: server.metric("queued_jobs") == 1)
        workers = server.descendants()
        server.process.send_signal(signal.SIGTERM)
        wait_for(lambda: server.ask("/health")[0] == 503)
        assert server.ask("/reset", {})[1]["reason"] == "draining"
        for connection in held:
            connection.close()
        assert json.loads(websocket.recv())["data"]["reward"] == 0.3
        assert server.process.wait(300) == 0
    wait_for(lambda: not any(Path(f"/proc/{pid}").exists() for pid in workers))
