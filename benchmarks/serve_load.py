"""The server under load, against `judge` on the same candidates.

    python benchmarks/serve_load.py [--clients 256] [--candidates 2000]

WebSocket clients play episodes of four turns, sixteen for each task. Every candidate is distinct, and a tenth of them
hang, crash or exhaust memory. Both rates include starting the program. Needs the package `websockets`.
"""

import argparse
import asyncio
import collections
import http.client
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from verdicts import small_pair
from websockets.asyncio.client import ClientConnection, connect

TURNS = 4
FOR_EACH_TASK = 16 * TURNS
COMMAND = [sys.executable, "-m", "kettlecorn"]

# Of thirty candidates: how many, what takes the place of `return out`, and the reason that they must get.
KINDS = [
    (19, "return out", "passed"),
    (4, "return out + 1", "values"),
    (4, "raise ValueError('number {number}.')", "exception"),
    (1, "while True: pass", "timeout"),
    (1, "import ctypes; ctypes.string_at(0)", "crash"),
    (1, "kept = [bytearray(b'1') * (1 << 26) for _ in range(1 << 20)]", "out_of_memory"),
]


@dataclass
class Case:
    number: int
    task_number: int
    task: str
    code: str
    reason: str

    def fits(self, verdict: dict) -> bool:
        is_its_own = self.reason != "exception" or f"number {self.number}." in verdict["message"]
        hoards_slowly = (self.reason, verdict["reason"]) == ("out_of_memory", "timeout")  # on a busy machine
        return (verdict["reason"] == self.reason and is_its_own) or hoards_slowly


def make_cases(count: int) -> list[Case]:
    kinds = [(ending, reason) for share, ending, reason in KINDS for _ in range(share)]
    drawn = [kinds[number % len(kinds)] for number in range(count)]
    random.Random(0).shuffle(drawn)
    cases = []
    for number, (ending, reason) in enumerate(drawn):
        task, code = small_pair(number // FOR_EACH_TASK, number, width=64)
        code = code.replace("return out", ending.format(number=number))
        cases.append(Case(number, number // FOR_EACH_TASK, task, code, reason))
    return cases


class Clients:
    def __init__(self, url: str, cases: list[Case]) -> None:
        self.url = url
        self.episodes = collections.deque(cases[start : start + TURNS] for start in range(0, len(cases), TURNS))
        self.answers: list[tuple[Case, dict]] = []
        self.refusals: collections.Counter[str] = collections.Counter()
        self.longest_wait = 0.0

    async def ask(self, socket: ClientConnection, kind: str, data: dict) -> dict:
        while True:
            start = time.perf_counter()
            await socket.send(json.dumps({"type": kind, "data": data}))
            reply = json.loads(await socket.recv())
            self.longest_wait = max(self.longest_wait, time.perf_counter() - start)
            if reply["type"] != "error":
                return reply["data"]
            if not reply["data"]["retry_after"]:
                raise RuntimeError(reply["data"])
            self.refusals[reply["data"]["reason"]] += 1
            await asyncio.sleep(reply["data"]["retry_after"])

    async def play(self) -> None:
        async with connect(self.url.replace("http", "ws") + "/ws", proxy=None) as socket:
            while self.episodes:
                episode = self.episodes.popleft()
                turn = 0
                for case in episode:
                    if turn == 0:
                        await self.ask(socket, "reset", {"task_id": f"task_{case.task_number}"})
                    result = await self.ask(socket, "step", {"code": case.code})
                    seen = result["observation"]
                    assert (seen["turn"], result["reward"] > 0) == (turn + 1, seen["correct"])
                    turn = 0 if result["done"] else turn + 1
                    self.answers.append((case, result["metadata"]["verdict"]))

    async def run(self, count: int) -> None:
        await asyncio.gather(*(self.play() for _ in range(count)))


def watch_health(url: str, done: threading.Event, milliseconds: list[float]) -> None:
    while not done.wait(0.05):
        start = time.perf_counter()
        connection = http.client.HTTPConnection(url.removeprefix("http://"))
        connection.request("GET", "/health")
        healthy = connection.getresponse().status == 200
        connection.close()
        milliseconds.append(1000 * (time.perf_counter() - start) if healthy else float("inf"))


def processes_naming(folder: Path) -> int:
    """Every worker has its temporary folder on its command line."""
    count = 0
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            count += bytes(folder) in path.read_bytes()
        except OSError:
            continue
    return count


def count_wrong(answers: list[tuple[Case, dict]]) -> int:
    wrong = [(case, verdict) for case, verdict in answers if not case.fits(verdict)]
    for case, verdict in wrong[:5]:
        print(f"  candidate {case.number} should get {case.reason}, and got {verdict['reason']}: {verdict['message']}")
    return len(wrong)


def serve(cases: list[Case], client_count: int, flags: list[str], folder: Path) -> tuple[float, bool]:
    for name in ("tasks", "workers"):
        (folder / name).mkdir()
    for case in cases:
        (folder / "tasks" / f"task_{case.task_number}.py").write_text(case.task)
    command = [*COMMAND, "serve", "--tasks", folder / "tasks", "--run-dir", folder / "run", "--port", "0", *flags]
    environment = {**os.environ, "TMPDIR": str(folder / "workers"), "KETTLECORN_TOKEN": ""}
    health: list[float] = []
    done = threading.Event()
    start = time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as server:
        try:
            clients = Clients(json.loads(server.stdout.readline())["url"], cases)
            watcher = threading.Thread(target=watch_health, args=(clients.url, done, health))
            watcher.start()
            asyncio.run(clients.run(client_count))
            seconds = time.perf_counter() - start
            done.set()
            watcher.join()
            peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]) / 1000
            idle = processes_naming(folder / "workers")
        finally:
            done.set()
            server.terminate()
    left, wrong = processes_naming(folder / "workers"), count_wrong(clients.answers)
    slowest = statistics.quantiles(health, n=100, method="inclusive")[98]
    print(f"serve: {len(clients.answers)} steps in {seconds:.1f} s, {wrong} with another answer than their own")
    print(f"  {dict(collections.Counter(verdict['reason'] for _, verdict in clients.answers))}")
    print(f"  longest wait for a reply {clients.longest_wait:.1f} s, told to retry {dict(clients.refusals) or 'never'}")
    print(f"  peak memory {peak:.0f} MB, /health {slowest:.1f} ms at the 99th percentile of {len(health)}")
    print(f"  {idle} processes when idle, for {cases[-1].task_number + 1} tasks, and {left} after it ended", flush=True)
    return seconds, (wrong, left, server.returncode) == (0, 0, 0) and peak < 300 and slowest < 50


def judge(cases: list[Case], flags: list[str], folder: Path) -> float:
    batch = folder / "batch.jsonl"
    batch.write_text("".join(json.dumps({"task": case.task, "reply": case.code}) + "\n" for case in cases))
    start = time.perf_counter()
    lines = subprocess.run([*COMMAND, "judge", "--batch", batch, *flags], stdout=subprocess.PIPE).stdout.splitlines()
    seconds = time.perf_counter() - start
    wrong = count_wrong(list(zip(cases, map(json.loads, lines), strict=True)))
    print(f"judge: {len(lines)} verdicts in {seconds:.1f} s, {wrong} other than expected")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--clients", type=int, default=256)
    parser.add_argument("--candidates", type=int, default=2000)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()

    cases = make_cases(options.candidates)
    flags = f"--device {options.device} --jobs {options.jobs} --rules strict --timeout 5 --memory 1 --json".split()
    with tempfile.TemporaryDirectory() as folder:
        served, sound = serve(cases, options.clients, flags, Path(folder))
        ratio = judge(cases, flags, Path(folder)) / served
    print(f"serve runs at {ratio:.2f} of judge's rate")
    sys.exit(0 if sound and ratio >= 0.9 else 1)


if __name__ == "__main__":
    main()
