"""What is done to a run from outside does not count against an answer."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

from llm.samples import TASK, kernel_file, read_lines, write_tasks
from worker.processes import descendants, wait_until

TIMEOUT = 6
# It waits until the test removes the folder that it has made.
WAITS = "import os, time\nos.mkdir('{0}')\nwhile os.path.exists('{0}'):\n    time.sleep(0.02)\n" + TASK.format(2)


def worker_in(process, marker, besides=()):
    found = []

    def has_begun():
        pids = set(descendants(process.pid)).difference(besides)
        found.extend(pid for pid in pids if os.path.exists(f"/proc/{pid}/cwd/{marker}"))
        return found

    wait_until(has_begun)
    return found[0]


def test_a_suspended_run_and_a_killed_worker_cost_no_answer(kettlecorn, tmp_path):
    (tmp_path / "run").mkdir()
    for sample, code in enumerate(
        [WAITS.format("suspended"), WAITS.format("killed"), "__import__('signal').raise_signal(9)"]
    ):
        kernel_file(tmp_path / "run", 1, sample).write_text(code)
    flags = ["--run-dir", "run", "--device", "cpu", "--rules", "none", "--timeout", str(TIMEOUT), "-j", "1", "--json"]
    command = [*kettlecorn.prefix, "eval", "--tasks", write_tasks(tmp_path / "tasks", 2), *flags]
    with subprocess.Popen(command, cwd=tmp_path, env=kettlecorn.environment, stdout=subprocess.PIPE) as process:
        worker = worker_in(process, "suspended")
        everyone = [process.pid, *descendants(process.pid)]
        for number, seconds in ((signal.SIGSTOP, TIMEOUT + 0.5), (signal.SIGCONT, 0.3)):
            for pid in everyone:
                os.kill(pid, number)
            time.sleep(seconds)
        Path(f"/proc/{worker}/cwd/suspended").rmdir()

        killed = []
        for number in (signal.SIGKILL, signal.SIGINT):
            killed.append(worker_in(process, "killed", killed))
            os.kill(killed[-1], number)
        Path(f"/proc/{worker_in(process, 'killed', killed)}/cwd/killed").rmdir()
        assert json.loads(process.communicate()[0])
    assert [verdict["reason"] for verdict in read_lines(tmp_path / "run/eval_verdicts.jsonl")] == [
        "passed",
        "passed",
        "crash",
    ]
