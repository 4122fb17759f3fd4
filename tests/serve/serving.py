"""A real server for tests, and answers to its tasks."""

import http.client
import json
import re
import subprocess
import time
from pathlib import Path

CASES = Path(__file__).parents[1] / "judge" / "cases"
RELU = (CASES / "relu" / "task.py").read_text()
RIGHT = (CASES / "relu" / "accept_plain.py").read_text()
WRONG = (CASES / "relu" / "refuse_identity.py").read_text()
IN_TORCH = RELU.replace("class Model(", "class ModelNew(")
CONSTANT = RELU.replace("torch.relu(x)", "torch.ones_like(x)")


def slow(seconds, name=""):
    return f"import time\ntime.sleep({seconds})  # {name}\n{RIGHT}"


def write_tasks(folder):
    """By kernel-env's rule, 3_Held is in the eval split and the others in train."""
    (folder / "level1").mkdir(parents=True)
    for name, source in {"19_ReLU": RELU, "2_Constant": CONSTANT, "3_Held": RELU}.items():
        (folder / "level1" / f"{name}.py").write_text(source)
    return folder


def wait_for(condition):
    end = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.05)


class Served:
    def __init__(self, kettlecorn, *flags, env=None, token=None):
        command = [*kettlecorn.prefix, "serve", "--port", "0", "--json", *map(str, flags)]
        self.token = token
        self.process = subprocess.Popen(command, env={**kettlecorn.environment, **(env or {})}, stdout=subprocess.PIPE)
        self.announced = json.loads(self.process.stdout.readline())
        self.url = self.announced["url"]
        self.ws = self.url.replace("http", "ws") + "/ws"

    def start(self, path, body=None, headers=None):
        """Sends a request, and leaves its response to be read."""
        connection = http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=600)
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        token = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        connection.request("GET" if body is None else "POST", path, data, {**token, **(headers or {})})
        return connection

    @staticmethod
    def finish(connection):
        response = connection.getresponse()
        text = response.read().decode()
        connection.close()
        return response.status, json.loads(text) if "json" in response.headers["Content-Type"] else text

    def ask(self, path, body=None, headers=None):
        return self.finish(self.start(path, body, headers))

    def metric(self, name):
        found = re.search(rf"^kettlecorn_{re.escape(name)} (\S+)$", self.ask("/metrics")[1], re.MULTILINE)
        return float(found[1]) if found else 0

    def descendants(self):
        parents = {}
        for status in Path("/proc").glob("[0-9]*/status"):
            try:
                parents[int(status.parent.name)] = int(re.search(r"PPid:\s*(\d+)", status.read_text())[1])
            except OSError:
                continue
        found = [self.process.pid]
        for pid in found:
            found += [child for child, parent in parents.items() if parent == pid]
        return set(found[1:])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        try:
            self.process.wait(90)
        finally:
            self.process.kill()
            self.process.stdout.close()
