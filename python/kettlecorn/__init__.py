"""Training data, scores and rewards for language models that write GPU kernels."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kettlecorn.client import (
        Collective,
        Env,
        Judge,
        KernelProfile,
        Observation,
        ServerError,
        Timing,
        Verdict,
        Workload,
    )

__all__ = ["Collective", "Env", "Judge", "KernelProfile", "Observation", "ServerError", "Timing", "Verdict", "Workload"]


def __getattr__(name: str) -> Any:
    """The client is imported on first use: the command and its workers import this package too, and never need it."""
    if name not in __all__:
        raise AttributeError(f"module 'kettlecorn' has no attribute {name!r}")
    from kettlecorn import client

    return getattr(client, name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
