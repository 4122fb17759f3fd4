"""For OpenEnv's `from_docker_image`. OpenEnv itself is not imported.

OpenEnv's own provider publishes the port to the whole network, and its client then has no way to send a token. The
server runs whatever it is sent, so it refuses to start like that.
"""

import contextlib
import os
import secrets
import subprocess
import time
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from kettlecorn.client.results import ServerError
from kettlecorn.client.servers import Deadline, Server

_PORT = "8000/tcp"
_POLL_SECONDS = 0.5


def _docker(*arguments: str, variables: Mapping[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    environment = {**os.environ, **(variables or {})}
    result = subprocess.run(["docker", *arguments], env=environment, capture_output=True, text=True)
    if result.returncode != 0:
        raise ServerError(f"docker {arguments[0]} failed: {result.stderr.strip()}", "start")
    return result


class DockerProvider:
    """`GenericEnvClient.from_docker_image("kettlecorn", DockerProvider("--gpus", "all"))`

    The container's port is published on the loopback address alone, and the client gets the token in its URL.
    `options` go to `docker run`, and `serve` to `kettlecorn serve`. By default the token is a random one.
    """

    def __init__(self, *options: str, serve: Sequence[str] = (), token: str | None = None) -> None:
        self._options = options
        self._serve = serve
        self._token = token
        self._container = ""

    def start_container(self, image: str, port: int | None = None, env_vars: Mapping[str, str] | None = None) -> str:
        variables = dict(env_vars or {})
        token = self._token or variables.get("KETTLECORN_TOKEN") or secrets.token_urlsafe(32)
        variables.pop("KETTLECORN_TOKEN", None)
        flags = [f"--publish=127.0.0.1:{port or ''}:{_PORT}", *(f"--env={k}={v}" for k, v in variables.items())]
        # By name, since any user of the machine can read a command line.
        flags += ["--env=KETTLECORN_TOKEN", *self._options]
        created = _docker("create", *flags, image, *self._serve, variables={"KETTLECORN_TOKEN": token})
        self._container = created.stdout.strip()
        _docker("start", self._container)
        try:
            address = _docker("port", self._container, _PORT).stdout.strip()
        except ServerError:
            self._check_running()
            raise
        return f"http://kettlecorn:{quote(token, safe='')}@{address}"

    def wait_for_ready(self, base_url: str, timeout_s: float = 600) -> None:
        server, deadline = Server(base_url, None), Deadline(timeout_s)
        while deadline.left() > 0:
            with contextlib.suppress(ServerError):
                server.send("/health", None, deadline)
                return
            self._check_running()
            time.sleep(_POLL_SECONDS)
        raise TimeoutError(f"the server at {server.url} was not ready within {timeout_s:g} s")

    def stop_container(self) -> None:
        """Its episodes go with it, unless a named volume or a folder is mounted at /data."""
        if self._container:
            _docker("stop", self._container)
            _docker("rm", "--volumes", self._container)
            self._container = ""

    def _check_running(self) -> None:
        if _docker("inspect", "--format={{.State.Running}}", self._container).stdout.strip() != "true":
            why = _docker("logs", "--tail=5", self._container).stderr.strip()
            raise ServerError(f"the server did not start: {why}", "start")
