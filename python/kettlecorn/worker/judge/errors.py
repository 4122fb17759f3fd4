"""A candidate's exception as facts: what it was, and the line of the candidate's file where it arose."""

import dis
import functools
import linecache
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, ParamSpec, TypeVar

import triton

import kettlecorn.cpu
from kettlecorn.worker.calls import worker_call
from kettlecorn.worker.serve import ErrorCauses, Frame, GpuError, describe_error
from kettlecorn.worker.tasks import IMPORTS

Parameters = ParamSpec("Parameters")
Value = TypeVar("Value")


@dataclass
class CandidateError:
    """src/judge/diagnosis.hpp describes the fields."""

    origin: Literal["python", "compiler", "executor"]
    type: str
    message: str
    line: int
    deliberate: bool
    gpu_error: GpuError
    causes: ErrorCauses


@dataclass
class Raised:
    error: CandidateError


def _is_raised_in(error: BaseException, path: str) -> bool:
    """By an `assert` or a `raise` in that file, as opposed to a failure inside a library."""
    last = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    if last is None or last.tb_frame.f_code.co_filename != path:
        return False
    return dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"


def _line_in_file(error: Any, path: str) -> int:
    """Triton counts lines from the start of the kernel, and takes its indentation off."""
    kernel = [line.strip() for line in (error.src or "").splitlines()]
    lines = [line.strip() for line in linecache.getlines(path)]
    starts = [i for i in range(len(lines)) if kernel and lines[i : i + len(kernel)] == kernel]
    return int(starts[0] + error.node.lineno) if starts and hasattr(error.node, "lineno") else 0


def _place_in_imports(error: Any, frames: list[Frame], folder: Path) -> str:
    """Where it arose in the files that the candidate imports, if it did."""
    places: list[tuple[str, int | None]] = [(frame.file, frame.line) for frame in frames]
    if isinstance(error, kettlecorn.cpu.KernelFault):
        places.append((error.file or "", error.line))
    while isinstance(error, triton.CompilationError):
        places += [(str(file), _line_in_file(error, str(file))) for file in folder.rglob("*.py")]
        error = error.__cause__
    inside = [(Path(file), line) for file, line in places if line and Path(file).is_relative_to(folder)]
    return f" (in {inside[-1][0].relative_to(folder)}, line {inside[-1][1]})" if inside else ""


def _is_compiling(frame: Frame) -> bool:
    """Triton takes its compiler's frames out of some tracebacks."""
    return "/triton/compiler/" in frame.file or ("/triton/" in frame.file and frame.function == "_do_compile")


def _describe(error: BaseException) -> CandidateError:
    path = getattr(sys.modules.get("candidate"), "__file__", None) or ""
    facts = describe_error(error)
    frames = facts.frames
    line = next((frame.line for frame in reversed(frames) if frame.file == path), 0)
    deliberate = _is_raised_in(error, path)
    found = CandidateError("python", facts.type, facts.message, line, deliberate, facts.gpu_error, facts.causes)
    if isinstance(error, kettlecorn.cpu.KernelFault):
        found.origin, found.type = "executor", error.kind
        found.line = (error.line or 0) if error.file == path else line
    elif isinstance(error, kettlecorn.cpu.Unsupported):
        found.origin, found.type = "executor", "unsupported"
    elif isinstance(error, triton.TritonError) or any(map(_is_compiling, frames)):
        found.origin = "compiler"
    elif any(frame.function == "cache_key" for frame in frames):  # Triton looks a kernel's names up before it compiles
        found.origin, found.line = "compiler", 0
    cause: Any = error
    while isinstance(cause, triton.CompilationError):
        found.line = _line_in_file(cause, path) or found.line
        found.message = cause.error_message or str(cause.__cause__ or found.message)
        cause = cause.__cause__
    found.message = re.sub(r" at 0x[0-9a-f]+>", ">", found.message)  # An object's address differs from run to run.
    if path:
        found.message += _place_in_imports(error, frames, Path(path).with_name(IMPORTS))
    return found


def candidate_call(function: Callable[Parameters, Value]) -> Callable[Parameters, Raised | Value]:
    """A worker call that may run the candidate's code. It returns `Raised` in place of an exception."""

    @functools.wraps(function)
    def wrapped(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Raised | Value:
        try:
            return function(*args, **kwargs)
        except BaseException as error:
            return Raised(_describe(error))

    wrapped.__annotations__ = {**function.__annotations__, "return": Raised | function.__annotations__["return"]}
    return worker_call(wrapped)
