"""Messages to and from the executable: four bytes of length, then JSON, with descriptors attached."""

import dataclasses
import json
import math
import socket
from collections.abc import Sequence
from typing import Any

from kettlecorn.worker.calls import fields_of

MAX_DESCRIPTORS = 16


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they travel as the strings "nan", "inf" and "-inf"."""
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if dataclasses.is_dataclass(value):
        value = fields_of(value)
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return value


class Channel:
    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, fileno=descriptor)
        self._socket.set_inheritable(False)
        # Our own references, since foreign code may replace the module's.
        self._encode = json.JSONEncoder(
            ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=fields_of
        ).encode
        self._decode = json.JSONDecoder().decode

    def close(self) -> None:
        self._socket.close()

    def send(self, message: Any, descriptors: Sequence[int] = ()) -> None:
        try:
            text = self._encode(message)
        except ValueError:
            text = self._encode(_finite(message))
        body = text.encode("utf-8", "replace")
        data = memoryview(len(body).to_bytes(4, "little") + body)
        sent = socket.send_fds(self._socket, [data], descriptors) if descriptors else 0
        if sent < len(data):
            self._socket.sendall(data[sent:])

    def receive(self) -> tuple[Any, list[int]]:
        """Raises EOFError once the executable has gone."""
        header, descriptors, _, _ = socket.recv_fds(self._socket, 4, MAX_DESCRIPTORS)
        size = int.from_bytes(header + self._read(4 - len(header)), "little")
        return self._decode(self._read(size).decode()), descriptors

    def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            chunk = self._socket.recv(min(size - len(data), 1 << 20))
            if not chunk:
                raise EOFError
            data += chunk
        return bytes(data)
