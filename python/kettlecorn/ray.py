"""What `--ray` needs of Ray, and `python -m kettlecorn.ray start ...`, which is `ray start` without its reporting.

The executable decides what runs where. It sends `drive` an address, then the orders `command`, `reserve` and `run`, and
gets the events `nodes`, `ready`, `note`, `done`, `failed`, `lost` and `error`.
"""

import json
import logging
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

from kettlecorn import memory_file
from kettlecorn.worker.channel import Channel

CONTROL_DESCRIPTOR = 3
CHUNK_BYTES = 16 << 20
POLL_SECONDS = 1
STORE = "kettlecorn.sqlite"
PREFIX = "kettlecorn: "


def _import_ray() -> Any:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError as error:
        raise RuntimeError(f"{error}: pip install 'kettlecorn[ray]'") from None
    return ray


def _leave_out_dashboard() -> None:
    """With usage reports off, a head's dashboard process still asks three clouds' metadata addresses where it is, and
    reports that reports are off. No setting stops that, and Ray starts the process even for a head without a dashboard.
    """
    from ray._private.node import Node

    if not hasattr(Node, "start_api_server"):
        raise RuntimeError("cannot turn off the reports of this version of Ray")
    Node.start_api_server = lambda *_, **__: None  # type: ignore[method-assign]


def _read_chunk(file: Path, offset: int) -> bytes:
    with file.open("rb") as stream:
        stream.seek(offset)
        return stream.read(CHUNK_BYTES)


def _write_chunk(file: Path, offset: int, data: bytes) -> None:
    """An empty chunk is the last, and puts the store in place."""
    draft = file.with_suffix(".part")
    file.parent.mkdir(parents=True, exist_ok=True)
    with draft.open("ab" if offset else "wb") as stream:
        stream.write(data)
        if data:
            return
        os.fsync(stream.fileno())
    for stale in file.parent.glob(f"{file.name}-*"):
        stale.unlink()
    draft.replace(file)


def _copy(read: Callable[[int], bytes], write: Callable[[int, bytes], object]) -> None:
    offset = 0
    while data := read(offset):
        write(offset, data)
        offset += len(data)
    write(offset, b"")


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return ""


class Runner:
    """The actor on each node. It runs the executable for one shard at a time, in a folder of the node's own."""

    def __init__(self, name: str, command: dict[str, Any]) -> None:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kettlecorn"
        self._root = Path(os.environ.get("KETTLECORN_CACHE") or cache).absolute() / "ray" / socket.gethostname() / name
        self._command = command
        self._program = [sys.executable, "-P", "-m", "kettlecorn"]

    def _last_word(self, flag: str) -> str:
        return "".join(subprocess.run([*self._program, flag], capture_output=True, text=True).stdout.split()[-1:])

    def describe(self) -> dict[str, Any]:
        versions = {"kettlecorn": self._last_word("--version"), "build": self._last_word("--build-id")}
        versions.update(torch=_version("torch"), triton=_version("triton"))
        return {"versions": versions, "begun": [store.parent.name for store in self._root.glob(f"*/{STORE}")]}

    def has(self, shard: str) -> bool:
        return (self._root / shard / STORE).exists()

    def read(self, shard: str, offset: int) -> bytes:
        return _read_chunk(self._root / shard / STORE, offset)

    def write(self, shard: str, offset: int, data: bytes) -> None:
        _write_chunk(self._root / shard / STORE, offset, data)

    def discard(self, shard: str) -> None:
        shutil.rmtree(self._root / shard, ignore_errors=True)

    def start(self, shard: str, assignment: dict[str, Any]) -> None:
        folder = self._folder = self._root / shard
        folder.mkdir(parents=True, exist_ok=True)
        directory = self._command["directory"]
        assignment |= {"folder": str(folder), "parent": os.getpid(), "sources": self._command["sources"]}
        # In memory, since a source may hold a password.
        with open(memory_file.create("assignment"), "w") as given, (folder / "log").open("wb") as log:
            json.dump(assignment, given)
            given.flush()
            self._process = subprocess.Popen(
                [*self._program, *self._command["arguments"]],
                cwd=directory if os.path.isdir(directory) else folder,
                env=os.environ | {"KETTLECORN_ASSIGNMENT": "/dev/stdin"},
                stdin=given,
                stdout=subprocess.DEVNULL,
                stderr=log,
            )
        self._log = (folder / "log").open(errors="replace")

    def poll(self) -> tuple[int | None, list[str]]:
        """The exit status once there is one, and the messages since the last call."""
        try:
            status = self._process.wait(POLL_SECONDS)
        except subprocess.TimeoutExpired:
            status = None
        lines = self._log.read().splitlines()
        # Only the store's main file is sent, and without its write-ahead log it would be damaged.
        if status == 0 and any(log.stat().st_size for log in self._folder.glob(f"{STORE}-wal")):
            return 3, [f"the store in {self._folder} could not be closed: its disk is full, or it is being read"]
        return status, [line.removeprefix(PREFIX) for line in lines if line.startswith(PREFIX)]


class Driver:
    def __init__(self) -> None:
        self._channel = Channel(CONTROL_DESCRIPTOR)
        self._sending = threading.Lock()
        self._runners: dict[str, Any] = {}
        self._address: str = self._channel.receive()[0]["address"]

    def tell(self, event: str, **facts: Any) -> None:
        with self._sending:
            self._channel.send({"event": event, **facts})

    def obey(self) -> None:
        try:
            while True:
                order, _ = self._channel.receive()
                kind = order.pop("order")
                if kind == "command":
                    self._name, self._command = order["name"], self._ray.put(order["command"])
                else:
                    action = {"reserve": self._reserve, "run": self._run}[kind]
                    threading.Thread(target=self._attend, args=(action, order), daemon=True).start()
        finally:
            os._exit(0)  # Ray then ends the actors, and the shards end with them

    def connect(self) -> None:
        self._ray = _import_ray()
        host, _, port = self._address.rpartition(":")
        if self._address == "local":
            _leave_out_dashboard()
        elif port.isdigit() and "//" not in host:  # Ray itself would try for many minutes
            socket.create_connection((host.strip("[]"), int(port)), timeout=30).close()
        self._ray.init(self._address, logging_level=logging.ERROR, log_to_driver=False)

    def watch(self) -> None:
        try:
            self.connect()
            told = None
            while True:
                if (nodes := self._nodes()) != told:
                    self.tell("nodes", nodes=(told := nodes))
                time.sleep(POLL_SECONDS)
        except Exception as error:
            self.tell("error", message=f"cannot use Ray at {self._address}: {error}")

    def _nodes(self) -> list[dict[str, Any]]:
        return [
            {
                "id": node["NodeID"],
                "name": f"{node['NodeManagerHostname']} ({node['NodeID'][:8]})",
                "cores": int(node["Resources"].get("CPU", 0)),
                "gpus": int(node["Resources"].get("GPU", 0)),
            }
            for node in self._ray.nodes()
            if node["Alive"]
        ]

    def _attend(self, action: Callable[..., None], order: dict[str, Any]) -> None:
        node = order["node"]
        try:
            action(**order)
        except self._ray.exceptions.RayError as error:
            self._ray.kill(self._runners.pop(node))
            alive = any(other["id"] == node for other in self._nodes())
            self.tell("lost", node=node, alive=alive, message=str(error).strip().splitlines()[-1])
        except Exception as error:
            self.tell("error", message=str(error))

    def _reserve(self, node: str, cores: int, gpus: int) -> None:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        there = NodeAffinitySchedulingStrategy(node, soft=False)
        actor = self._ray.remote(num_cpus=cores, num_gpus=gpus, scheduling_strategy=there)(Runner)
        runner = self._runners[node] = actor.remote(self._name, self._command)
        self.tell("ready", node=node, **self._ray.get(runner.describe.remote()))

    def _run(self, node: str, assignment: dict[str, Any], folder: str) -> None:
        shard, store = Path(folder).name, Path(folder) / STORE

        def call(method: str, *arguments: Any) -> Any:
            return self._ray.get(getattr(self._runners[node], method).remote(*arguments))

        if store.exists() and not call("has", shard):
            _copy(lambda offset: _read_chunk(store, offset), lambda *chunk: call("write", shard, *chunk))
        call("start", shard, assignment)
        status, last = None, ""
        while status is None:
            status, notes = call("poll")
            last = notes[-1] if notes else last
            for note in notes[:-1] if status else notes:
                self.tell("note", message=note)
        if status != 0:
            message = last if status > 0 and last else f"it ended with status {status}"
            self.tell("failed", node=node, status=status, message=message)
            return
        _copy(lambda offset: call("read", shard, offset), lambda offset, data: _write_chunk(store, offset, data))
        call("discard", shard)
        self.tell("done", node=node)


def drive() -> None:
    driver = Driver()
    threading.Thread(target=driver.obey, daemon=True).start()
    driver.watch()


def main() -> None:
    try:
        _import_ray()
        _leave_out_dashboard()
    except RuntimeError as error:
        print(PREFIX + str(error), file=sys.stderr)
        sys.exit(2)
    from ray.scripts.scripts import main as command_line

    command_line()


if __name__ == "__main__":
    main()
