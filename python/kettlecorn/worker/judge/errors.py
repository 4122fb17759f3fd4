"""A candidate's exception as facts: what it was, and the line of the candidate's file where it arose."""

import functools
import linecache
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import triton

import kettlecorn.cpu
from kettlecorn.worker.serve import describe_error
from kettlecorn.worker.tasks import IMPORTS


def _line_in_file(error: Any, path: str) -> int:
    """Triton counts lines from the start of the kernel, and takes its indentation off."""
    kernel = [line.strip() for line in (error.src or "").splitlines()]
    lines = [line.strip() for line in linecache.getlines(path)]
    starts = [i for i in range(len(lines)) if kernel and lines[i : i + len(kernel)] == kernel]
    return int(starts[0] + error.node.lineno) if starts and hasattr(error.node, "lineno") else 0


def _place_in_imports(error: Any, frames: list[Any], folder: Path) -> str:
    """Where it arose in the files that the candidate imports, if it did."""
    places = [frame[:2] for frame in frames]
    if isinstance(error, kettlecorn.cpu.KernelFault):
        places.append((error.file or "", error.line))
    while isinstance(error, triton.CompilationError):
        places += [(file, _line_in_file(error, str(file))) for file in folder.rglob("*.py")]
        error = error.__cause__
    inside = [(Path(file), line) for file, line in places if line and Path(file).is_relative_to(folder)]
    return f" (in {inside[-1][0].relative_to(folder)}, line {inside[-1][1]})" if inside else ""


def _describe(error: BaseException) -> dict[str, Any]:
    path = getattr(sys.modules.get("candidate"), "__file__", None) or ""
    described = describe_error(error)
    frames = described.pop("frames")
    own = [frame for frame in frames if frame[0] == path]
    described.update(line=own[-1][1] if own else 0, origin="python")
    # A check of the candidate's own, as opposed to a failure inside a library.
    described["deliberate"] = bool(own) and own[-1] is frames[-1] and own[-1][3].startswith(("assert", "raise"))
    if isinstance(error, kettlecorn.cpu.KernelFault):
        described.update(
            origin="executor", type=error.kind, line=error.line if error.file == path else described["line"]
        )
    elif isinstance(error, kettlecorn.cpu.Unsupported):
        described.update(origin="executor", type="unsupported")
    elif isinstance(error, triton.TritonError) or any("/triton/compiler/" in frame[0] for frame in frames):
        described["origin"] = "compiler"
    elif any(frame[2] == "cache_key" for frame in frames):  # Triton looks a kernel's names up before it compiles
        described.update(origin="compiler", line=0)
    cause: Any = error
    while isinstance(cause, triton.CompilationError):
        described["line"] = _line_in_file(cause, path) or described["line"]
        described["message"] = cause.error_message or str(cause.__cause__ or described["message"])
        cause = cause.__cause__
    if path:
        described["message"] += _place_in_imports(error, frames, Path(path).with_name(IMPORTS))
    return described


def reporting(function: Callable[..., Any]) -> Callable[..., Any]:
    """Returns {"error": facts} in place of an exception."""

    @functools.wraps(function)
    def wrapped(**arguments: Any) -> Any:
        try:
            return function(**arguments)
        except BaseException as error:
            return {"error": _describe(error)}

    return wrapped
