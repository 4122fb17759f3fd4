"""Requests to one or more servers: which gets one, and when it is sent again."""

import hashlib
import http.client
import json
import os
import random
import socket
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from kettlecorn.client.results import ServerError

Item = TypeVar("Item")
Result = TypeVar("Result")

_CONNECT_SECONDS = 10
_LONGEST_REQUEST_SECONDS = 120
_REST_SECONDS = 5  # for a server that did not answer
_OUTAGE_SECONDS = 60  # how long a restart may take
_REQUESTS_FOR_EACH_SERVER = 128
_ELSEWHERE = ("unreachable", "draining")


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + seconds

    def left(self) -> float:
        return self._end - time.monotonic()

    def missed(self, last: ServerError | None = None) -> ServerError:
        return ServerError(f"no answer within {self.seconds:g} s" + (f": {last.message}" if last else ""), "deadline")


class Server:
    def __init__(self, url: str, token: str | None) -> None:
        self._parts = urlsplit(url.strip() if "://" in url else "http://" + url.strip())
        if self._parts.scheme not in ("http", "https") or not self._parts.hostname:
            raise ValueError("a server's URL looks like http://localhost:8000")
        self.url = f"{self._parts.scheme}://{self._parts.netloc.rpartition('@')[2]}{self._parts.path.rstrip('/')}"
        self.token = unquote(self._parts.password or "") or token
        self.has_answered = False
        self.rests_until = 0.0

    def send(self, path: str, body: dict[str, Any] | None, deadline: Deadline) -> Any:
        """One request. Hanging up at the deadline is what cancels its work."""
        seconds = min(deadline.left(), _LONGEST_REQUEST_SECONDS)
        if seconds <= 0:
            raise deadline.missed()
        headers = {"Content-Type": "application/json", "X-Kettlecorn-Client": f"{os.getpid()}@{socket.gethostname()}"}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token.strip()}"
        # A reply that was cut off in the middle of a character may hold half a surrogate pair.
        data = body and json.dumps({**body, "timeout_s": seconds + 1}, ensure_ascii=False).encode(errors="replace")
        kind = http.client.HTTPSConnection if self._parts.scheme == "https" else http.client.HTTPConnection
        connection = kind(self._parts.hostname or "", self._parts.port, timeout=min(seconds, _CONNECT_SECONDS))
        try:
            connection.connect()
            connection.sock.settimeout(max(min(deadline.left(), seconds + _CONNECT_SECONDS), 0.001))
            connection.request("POST" if data else "GET", self._parts.path.rstrip("/") + path, data or None, headers)
            response = connection.getresponse()
            text = response.read()
        except (OSError, http.client.HTTPException) as error:
            if deadline.left() <= 0:
                raise deadline.missed() from error
            raise ServerError(f"cannot reach {self.url}: {error}", "unreachable", 1) from error
        finally:
            connection.close()
        try:
            reply = json.loads(text)
            if response.status != 200:
                raise ServerError(reply["message"], reply["reason"], reply["retry_after"])
        except (ValueError, KeyError, TypeError) as error:  # a proxy's page, or another program's
            passing = response.status in (502, 503, 504)
            message = f"{self.url} answered with status {response.status}, and not as Kettlecorn does"
            raise ServerError(message, "unreachable", 1 if passing else None) from error
        finally:
            self.has_answered = True
        return reply


class Servers:
    """Thread-safe."""

    def __init__(self, urls: Sequence[str], token: str | None, explain_silence: Callable[[], str | None]) -> None:
        if not urls:
            raise ValueError("the list of URLs is empty")
        self.all = [Server(url, token) for url in urls]
        self._explain_silence = explain_silence

    def for_key(self, key: str) -> list[Server]:
        """In an order that every process agrees on, so that one task's rollouts meet the same seeds and baseline."""
        return sorted(self.all, key=lambda one: hashlib.sha256(f"{one.url} {key}".encode(errors="replace")).digest())

    def ask(
        self, choices: Sequence[Server], path: str, body: dict[str, Any] | None, deadline: Deadline
    ) -> tuple[Any, Server]:
        """Asks the first server that is up, again and again while it is busy, and the next if its judge fails."""
        last = None
        outage = None
        while True:
            for server in sorted(choices, key=lambda one: one.rests_until > time.monotonic()):
                try:
                    return server.send(path, body, deadline), server
                except ServerError as error:
                    if error.reason == "deadline":
                        raise deadline.missed(last) from None
                    if error.reason == "internal_error" and len(choices) > 1:
                        return self.ask([one for one in choices if one is not server], path, body, deadline)
                    if error.retry_after is None or (error.reason == "draining" and path == "/step"):
                        raise
                    last = error
                if last.reason not in _ELSEWHERE:
                    break
                server.rests_until = time.monotonic() + _REST_SECONDS
            assert last and last.retry_after
            if why := self._explain_silence():
                raise ServerError(f"the private server has ended: {why}", "unreachable")
            outage = (outage or Deadline(_OUTAGE_SECONDS)) if last.reason in _ELSEWHERE else None
            # One that has never answered is more likely a wrong address than a restart.
            if outage and (outage.left() < 0 or not any(server.has_answered for server in choices)):
                raise last
            time.sleep(max(0.0, min(last.retry_after * random.uniform(0.5, 1.5), deadline.left() / 2), 0.05))

    def each(
        self, call: Callable[[Item], Result], items: Sequence[Item], order: Callable[[Item], str]
    ) -> list[Result | ServerError]:
        """The results in the items' order, with an error in place of each that failed."""

        def attempt(item: Item) -> Result | ServerError:
            try:
                return call(item)
            except ServerError as error:
                return error

        pool = ThreadPoolExecutor(_REQUESTS_FOR_EACH_SERVER * len(self.all))
        try:
            places = sorted(range(len(items)), key=lambda place: order(items[place]))
            futures = {place: pool.submit(attempt, items[place]) for place in places}
            return [futures[place].result() for place in range(len(items))]
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
