"""A worker's life: it confines itself, then serves calls until it is killed."""

import ctypes
import importlib
import io
import json
import os
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypedDict

from kettlecorn import native
from kettlecorn.worker.calls import WithDescriptors, read_fields
from kettlecorn.worker.channel import Channel

MAX_LOG_LENGTH = 2**20  # an error may hold a compiler's whole log
MAX_MESSAGE_LENGTH = 20_000
MAX_FRAMES = 100

GpuError = Literal["none", "no_device", "illegal_access", "assertion", "out_of_memory"]

# Triton, and parts of PyTorch, pass on CUDA's error codes only as these fixed strings.
_GPU_ERRORS: dict[str, GpuError] = {
    "no NVIDIA driver": "no_device",
    "No CUDA GPUs": "no_device",
    "CUDA driver version is insufficient": "no_device",
    "no CUDA-capable device": "no_device",
    "illegal memory access": "illegal_access",
    "misaligned address": "illegal_access",
    "device-side assert triggered": "assertion",  # PyTorch's advice under every error mentions such assertions
    "out of memory": "out_of_memory",
    "_STATUS_ALLOC_FAILED": "out_of_memory",  # of cuBLAS and its kin
}

_flush_c_streams = ctypes.CDLL(None).fflush

# Sends a question to the executable during a call; returns its answer and the descriptors that came with it.
ask: Callable[[Any], tuple[Any, list[int]]]
is_asking = False


class Setup(TypedDict):
    scratch: str
    gpu: str
    sandbox: Any  # for src/sandbox/enter.cpp


class _Request(TypedDict):
    id: str
    method: str
    arguments: dict[str, object] | None


@dataclass
class Frame:
    file: str
    line: int
    function: str
    text: str


@dataclass
class ErrorCauses:
    text: str
    child_signal: int


@dataclass
class PythonError:
    type: str
    message: str
    frames: list[Frame]
    causes: ErrorCauses
    gpu_error: GpuError


def gpu_error_of(message: str) -> GpuError:
    return next((error for text, error in _GPU_ERRORS.items() if text in message), "none")


def describe_error(error: BaseException) -> PythonError:
    try:
        message = str(error)
    except Exception:
        message = "(its message cannot be printed)"
    stack = traceback.extract_tb(error.__traceback__)[-MAX_FRAMES:]
    frames = [Frame(frame.filename, frame.lineno or 0, frame.name, frame.line or "") for frame in stack]
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        frames.append(Frame(str(error.filename), error.lineno, "<module>", (error.text or "").strip()))
    causes = [error, error.__cause__, error.__context__]  # Triton wraps the errors of its compilers
    codes = [cause.returncode for cause in causes if isinstance(cause, subprocess.CalledProcessError)]
    text = "\n".join([message[:MAX_LOG_LENGTH], *(str(c.strerror) for c in causes if isinstance(c, OSError))])
    child_signal = next((-code for code in codes if type(code) is int and code < 0), 0)
    message = message[:MAX_MESSAGE_LENGTH]
    return PythonError(type(error).__name__, message, frames, ErrorCauses(text, child_signal), gpu_error_of(message))


def _installed_folders() -> list[str]:
    """Where Python, its packages and the CUDA toolkit are."""
    folders = [sys.prefix, sys.base_prefix, *sys.path, str(Path(native.__file__).parent)]
    for variable in ("LD_LIBRARY_PATH", "CUDA_HOME", "CUDA_PATH"):
        folders += os.environ.get(variable, "").split(":")
    for folder in os.get_exec_path():
        if os.path.exists(nvcc := os.path.join(folder, "nvcc")):
            folders.append(str(Path(nvcc).resolve().parents[1]))
        if os.path.exists(ncu := os.path.join(folder, "ncu")):
            folders += [str(Path(ncu).resolve().parent), "/opt/nvidia/nsight-compute"]  # where the toolkit's ncu looks
    return [folder for folder in folders if os.path.isabs(folder)]


def _confine(setup: Setup) -> Any:
    scratch = setup["scratch"]
    os.environ.update(HOME=scratch, TMPDIR=scratch, CUDA_VISIBLE_DEVICES=setup["gpu"])
    for variable in ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "XDG_CACHE_HOME"):
        os.environ[variable] = os.path.join(scratch, variable.lower())
    tempfile.tempdir = scratch
    sys.dont_write_bytecode = True
    sys.argv = ["worker"]

    setup["sandbox"]["readable"] += _installed_folders()
    enter = native.library().kc_sandbox_enter
    enter.restype = ctypes.c_char_p
    result = json.loads(enter(json.dumps(setup["sandbox"]).encode()))
    os.chdir(scratch)  # only now, so that it is the writable mount
    return result


def _answer(channel: Channel, request: _Request, descriptors: list[int]) -> None:
    global ask

    def ask_during_this_call(question: Any) -> tuple[Any, list[int]]:
        global is_asking
        is_asking = True
        try:
            channel.send({"id": request["id"], "question": question})
            return channel.receive()
        finally:
            is_asking = False

    ask = ask_during_this_call
    try:
        module, _, name = request["method"].rpartition(".")
        function = getattr(importlib.import_module(f"kettlecorn.worker.{module}"), name)
        arguments = read_fields(function, request["arguments"] or {})
        value = function(**arguments, **({"descriptors": descriptors} if descriptors else {}))
        _flush_c_streams(None)  # a GPU's kernels print through them
        reply = value if isinstance(value, WithDescriptors) else WithDescriptors(value, [])
        channel.send({"id": request["id"], "value": reply.value}, reply.descriptors)
    except BaseException as error:
        channel.send({"id": request["id"], "error": describe_error(error)})


def serve(setup: Setup, channel_descriptor: int, log_descriptor: int) -> None:
    os.setsid()
    os.dup2(log_descriptor, 1)
    os.dup2(log_descriptor, 2)
    os.close(log_descriptor)
    # Unbuffered, so that what it prints before it hangs or crashes is not lost.
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(io.FileIO(number, "w", closefd=False), "utf-8", "backslashreplace", write_through=True)
        for number in (1, 2)
    )
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # as an exception it would seem to be the foreign code's own
    channel = Channel(channel_descriptor)
    sandbox = _confine(setup)
    channel.send(sandbox)
    while "layers" in sandbox:
        _answer(channel, *channel.receive())
