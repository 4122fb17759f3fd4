"""Trouble with the machine is never the task's fault or the answer's, and it ends when its cause does."""

import os
import shutil
import signal
from pathlib import Path

import pytest

import kettlecorn as api
import kettlecorn.trl as for_trl
from serve.serving import RELU, RIGHT, Served, wait_for, write_tasks
from worker.processes import namespaces

TASK = "level1/19_ReLU"
FLAGS = ["--device", "cpu", "--no-store", "--timeout", 300, "--deadline", 600]


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    folder = write_tasks(tmp_path_factory.mktemp("tasks"))
    # The folder in its working directory shows that the task's own code is running.
    waits = "import os, time\nif not os.path.exists('begun'):\n    os.mkdir('begun')\n    time.sleep(3)\n"
    (folder / "level1/4_Slow.py").write_text(waits + RELU)
    return folder


@pytest.fixture(scope="module")
def steady(kettlecorn, tasks):
    with Served(kettlecorn, "--tasks", tasks, *FLAGS) as server:
        yield server


def test_a_reference_killed_from_outside_is_not_the_tasks_fault(steady):
    before = steady.descendants()
    waiting = steady.start("/reset", {"task_id": "level1/4_Slow"})
    wait_for(lambda: any(Path(f"/proc/{pid}/cwd/begun").exists() for pid in steady.descendants() - before))
    for pid in steady.descendants() - before:
        os.kill(pid, signal.SIGKILL)
    assert steady.finish(waiting)[0] == 200
    own_doing = "import os\nos.kill(os.getpid(), 9)\n" + RELU
    assert steady.ask("/judge", {"task": own_doing, "code": RIGHT})[1]["reason"] == "bad_task"


def test_an_answer_cannot_plead_a_full_disk(steady):
    result = steady.ask("/judge", {"task_id": TASK, "code": "raise OSError(28, 'No space left on device')"})[1]
    assert (result["reward"], result["metadata"]["verdict"]["status"]) == (0, "compile_error")


def test_it_outlives_the_removal_of_its_temporary_folder(kettlecorn, tasks, steady, tmp_path):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    with Served(kettlecorn, "--tasks", tasks, *FLAGS, env={"TMPDIR": str(temporary)}) as server:
        assert api.Judge(server.url).judge(TASK, RIGHT).correct
        shutil.rmtree(temporary)
        with pytest.raises(api.ServerError, match="internal_error"):
            for_trl.Reward(api.Judge(server.url))(completions=[RIGHT], task_id=[TASK])
        wait_for(lambda: server.ask("/health")[0] == 503)
        # Some of these go to the broken server first.
        both = api.Judge([server.url, steady.url])
        assert all(both.judge(f"{RELU}# {number}\n", RIGHT).correct for number in range(6))

        for pid in server.descendants():
            os.kill(pid, signal.SIGKILL)
        temporary.mkdir()
        wait_for(lambda: server.ask("/health")[0] == 200)
        assert api.Judge(server.url).judge(TASK, RIGHT).correct
    assert server.process.returncode == 0


def fill(disk, spare):
    (disk / "filler").unlink(missing_ok=True)
    (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - spare))


def test_a_full_disk_pays_no_right_answer_0_and_spoils_no_task(kettlecorn, tasks, tmp_path):
    command = type(kettlecorn)(tmp_path / "cache")
    (tmp_path / "small").mkdir()
    script = 'mount -t tmpfs -o size=16m none "$TMPDIR" && exec "$@"'
    command.prefix = [*namespaces("--mount"), "sh", "-c", script, "sh", *kettlecorn.prefix]
    with Served(command, "--tasks", tasks, *FLAGS, env={"TMPDIR": str(tmp_path / "small")}) as server:
        small = Path(f"/proc/{server.process.pid}/root{tmp_path}/small")
        assert server.ask("/judge", {"task_id": TASK, "code": RIGHT})[1]["reward"] == 0.3
        for spare in (16384, 12288, 8192, 4096, 0):
            fill(small, spare)
            result = server.ask("/judge", {"task_id": TASK, "code": RIGHT})[1]
            assert result.get("reward") == 0.3 or result.get("reason") == "internal_error", result
        fill(small, 0)
        assert server.ask("/reset", {"task_id": "level1/4_Slow"})[1]["reason"] == "internal_error"
        wait_for(lambda: server.ask("/health")[0] == 503)
        (small / "filler").unlink()
        assert server.ask("/reset", {"task_id": "level1/4_Slow"})[0] == 200
        wait_for(lambda: server.ask("/health")[0] == 200)
