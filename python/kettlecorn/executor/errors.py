"""What the executor raises."""


class KernelFault(RuntimeError):
    """A kernel did something that is wrong on a GPU, whether or not a GPU would notice.

    `kind` is "out_of_bounds", "uninitialised", "race", "false_hint", "endless" or "assertion". The other attributes
    are None only for a tensor that is uninitialised because no kernel ever stored to it.
    """

    def __init__(
        self,
        message: str,
        kind: str = "",
        kernel: str | None = None,
        file: str | None = None,
        line: int | None = None,
        program: tuple[int, int, int] | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.kernel = kernel
        self.file = file
        self.line = line
        self.program = program


class GridTooLarge(ValueError):
    """An axis of a launch's grid is longer than CUDA allows."""


class Unsupported(RuntimeError):
    """The kernel may be right, but it holds an `operation` that the executor cannot run."""

    def __init__(self, message: str, operation: str = "", file: str | None = None, line: int | None = None) -> None:
        super().__init__(message)
        self.operation = operation
        self.file = file
        self.line = line


def from_report(
    error: str,
    message: str,
    kind: str = "",
    kernel: str = "",
    file: str = "",
    line: int = 0,
    program: list[int] | None = None,
) -> Exception:
    """The exception for a failure that the library reported."""
    if error == "fault":
        ids = (program[0], program[1], program[2]) if program else None
        return KernelFault(message, kind, kernel or None, file or None, line or None, ids)
    if error == "unsupported":
        place = f" (line {line})" if line else ""
        return Unsupported(f"the CPU executor cannot run {message}{place}", message, file or None, line or None)
    return MemoryError(message) if error == "memory" else ValueError(message)
