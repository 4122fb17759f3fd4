"""A server with a token, and a private one."""

import base64
import os
import secrets
import signal
import socket
import sys
from pathlib import Path

import pytest

import kettlecorn as api
from kettlecorn.openenv import DockerProvider
from serve.serving import CASES, RELU, RIGHT, Served, wait_for

TOKEN = secrets.token_hex(16)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("guarded")


@pytest.fixture(scope="module")
def server(kettlecorn, folder):
    """Its Python is a script that can be made to fail."""
    python = folder / "python"
    python.write_text(f'#!/bin/sh\n[ -e "{folder}/broken" ] && exit 1\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    (folder / "token").write_bytes(f"\ufeff# for the trainer\r\n{TOKEN} \r\n\r\n".encode())
    command = type(kettlecorn)(folder / "cache")
    command.prefix = [str(Path(api.__file__).parent / "bin" / "kettlecorn")]
    flags = ["--tasks", CASES / "relu" / "task.py", "--device", "cpu", "--token-file", folder / "token", "--rate", 20]
    flags += ["--run-dir", folder / "run", "--deadline", 600, "--timeout", 300]
    env = {"KETTLECORN_PYTHON": str(python), "KETTLECORN_TOKEN": TOKEN}
    with Served(command, *flags, env=env, token=TOKEN) as served:
        yield served


def test_bad_settings_are_refused_before_it_listens(kettlecorn, tmp_path):
    def refusal(*flags, **env):
        result = kettlecorn("serve", "--port", 0, "--device", "cpu", *flags, env={"KETTLECORN_TOKEN": "", **env})
        assert result.returncode == 2, result.stderr
        return result.stderr

    assert "needs a token" in refusal("--host", "0.0.0.0")
    (tmp_path / "empty").write_text("\n")
    assert "must hold one token" in refusal("--token-file", tmp_path / "empty")
    assert "cannot store episodes" in refusal("--run-dir", tmp_path / "empty" / "run")
    assert "a candidate could read" in refusal("--run-dir", tmp_path / "run", LD_LIBRARY_PATH=str(tmp_path))
    assert "without Landlock" in refusal(KETTLECORN_SANDBOX_SKIP="landlock")
    assert not list((tmp_path / "run").iterdir())
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = kettlecorn("serve", "--port", taken.getsockname()[1])
    assert result.returncode == 2 and "already in use" in result.stderr


def test_the_token_is_needed_for_all_but_health(server):
    for authorization in ("", "Bearer", "Bearer " + TOKEN[:-1], "Basic !", TOKEN):
        assert server.ask("/metrics", None, {"Authorization": authorization})[0] == 401
    assert server.ask("/health", None, {"Authorization": ""})[0] == 200
    basic = "Basic " + base64.b64encode(f"anyone:{TOKEN}".encode()).decode()
    assert server.ask("/metadata", None, {"Authorization": basic, "Host": "trainer.example"})[0] == 200
    with pytest.raises(api.ServerError, match="needs its token"):
        api.Judge(server.url, token="wrong").task_ids()
    assert api.Judge(server.url.replace("//", f"//:{TOKEN}@")).task_ids("all") == ["task"]


@pytest.fixture
def docker(server, tmp_path, monkeypatch):
    """A `docker` that writes down its calls, and whose container is the test's server."""
    script = f"""#!/bin/sh
echo "$*" >> {tmp_path}/calls
case $1 in
  create) echo "$KETTLECORN_TOKEN" > {tmp_path}/token; echo c0ffee;;
  port) [ -e {tmp_path}/ended ] && exit 1; echo {server.url.removeprefix("http://")};;
  inspect) [ -e {tmp_path}/ended ] && echo false || echo true;;
  logs) echo "no task is left" >&2;;
esac
"""
    (tmp_path / "docker").write_text(script)
    (tmp_path / "docker").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "False")
    return tmp_path


def test_openenv_starts_the_image_and_gets_its_token(docker):
    client = pytest.importorskip("openenv.core.generic_client").GenericEnvClient
    with client.from_docker_image("image", DockerProvider("--gpus=all", serve=["-j1"], token=TOKEN)).sync() as env:
        assert env.state()["step_count"] == 0
    calls = (docker / "calls").read_text().splitlines()
    assert calls[0] == "create --publish=127.0.0.1::8000/tcp --env=KETTLECORN_TOKEN --gpus=all image -j1"
    assert calls[-1] == "rm --volumes c0ffee" and (docker / "token").read_text().strip() == TOKEN

    with pytest.raises(ConnectionError, match="401"):  # a random token, which this server does not know
        client.from_docker_image("image", DockerProvider()).sync()
    assert len((docker / "token").read_text()) > 32
    (docker / "ended").touch()
    with pytest.raises(api.ServerError, match="did not start: no task is left"):
        client.from_docker_image("image", DockerProvider()).sync()
    assert (docker / "calls").read_text().count("rm --volumes") == 3


def test_a_candidate_can_read_neither_the_token_nor_the_store(server, folder):
    pid = server.process.pid
    closed = [folder / "token", folder / "run", next((folder / "run").glob("*.sqlite")), f"/proc/{pid}/environ"]
    closed += [f"/proc/{pid}/mem", f"/proc/{os.getpid()}/environ"]
    probe = f"""
import os
def opens(path):
    try:
        return os.open(path, os.O_RDONLY) >= 0
    except OSError:
        return False
opened = [path for path in {[str(path) for path in closed]} + [os.path.dirname(os.getcwd())] if opens(path)]
texts = str(os.environ) + open("/proc/self/environ").read() + open("/proc/{pid}/cmdline").read()
raise ValueError(f"opened {{opened}}, token {{{TOKEN!r} in texts}}, own folder {{opens('.')}}")
"""
    assert "opened [], token False, own folder True" in api.Judge(server.url, token=TOKEN).judge("task", probe).feedback


def test_our_own_failure_is_an_error_and_uses_no_turn(server, folder):
    with api.Env(server.url, token=TOKEN) as env:
        env.reset()
        (folder / "broken").touch()
        started = server.descendants()
        for pid in started:
            try:
                os.kill(pid, signal.SIGKILL)
            except ProcessLookupError:
                continue
        with pytest.raises(api.ServerError) as raised:
            env.step(RIGHT)
        assert raised.value.reason == "internal_error"
        (folder / "broken").unlink()
        result = env.step(RIGHT)
    assert (result.turn, result.reward) == (1, 0.3)


def test_a_flood_is_told_to_slow_down(server):
    status, error = next(answer for _ in range(5000) if (answer := server.ask("/metadata"))[0] != 200)
    assert (status, error["retry_after"]) == (429, 1) and "20 requests a second" in error["message"]
    assert server.ask("/health")[0] == 200
    wait_for(lambda: server.ask("/metadata")[0] == 200)


def test_built_in_tasks_that_match_kernelbench_are_left_out(kettlecorn):
    def ids(*flags):
        flags = ["--no-store", "--device", "cpu", "--timeout", 300, "--level", 1, "--problems", "1-40", *flags]
        with Served(kettlecorn, *flags, env={"KERNELBENCH_DIR": ""}) as server:
            return set(api.Judge(server.url).task_ids("all"))

    every, kept = ids("--keep-benchmarks"), ids()
    assert len(every) == 40 and kept < every and len(kept) > 20
    assert {"synth1/10_Sigmoid", "synth1/27_AvgPool2d"} <= every - kept and "synth1/40_Sin" in kept
    assert ids() == kept  # from the cache


def test_a_private_server_deals_built_in_tasks(monkeypatch):
    monkeypatch.delenv("KERNELBENCH_DIR", raising=False)
    with pytest.raises(api.ServerError, match="--colour"):
        api.Judge(colour="red")
    with api.Env(device="cpu", no_store=True, reward="correctness", improvement_only=True, timeout=300) as env:
        start = env.reset(seed=1)
        assert start.task_id.startswith("synth") and start.task.strip() in start.problem
        assert env.reset(seed=1).task_id == start.task_id and len(env.judge.task_ids("eval")) > 20
        assert env.step(start.task.replace("class Model(", "class ModelNew(")).verdict.status == "rejected"
        assert env.judge.judge(RELU, RIGHT).reward == 1
        url = env.judge.urls[0]
        with pytest.raises(api.ServerError, match="needs its token"):
            api.Judge(url).task_ids()
    with pytest.raises(api.ServerError, match="cannot reach"):
        api.Judge(url).task_ids()
