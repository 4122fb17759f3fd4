"""What a server answers."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypeVar

Status = Literal["correct", "wrong", "rejected", "compile_error", "runtime_error", "timeout", "unsupported"]
Stage = Literal["ready", "format", "compile", "runtime", "timeout", "correctness", "timed"]
Split = Literal["train", "eval", "all"]
Language = Literal["triton", "cuda"]
Placement = Literal["gpu_per_rank", "shared_gpu", "cpu"]


class ServerError(RuntimeError):
    """There is no verdict, so this says nothing about the answer and used no turn.

    `reason` is one of the server's, such as `bad_task` or `internal_error`, or `deadline`, `unreachable` or `start`.
    """

    def __init__(self, message: str, reason: str, retry_after: float | None = None) -> None:
        super().__init__(message, reason, retry_after)
        self.message = message
        self.reason = reason
        self.retry_after = retry_after

    def __str__(self) -> str:
        return f"{self.message} ({self.reason})"


def is_overlong(result: object, task: str, code: str) -> bool:
    """Whether the server refused an answer for its own length. Unlike any other error, that has earned a 0."""
    return isinstance(result, ServerError) and result.reason == "too_large" and len(code) > len(task)


@dataclass(frozen=True)
class Timing:
    baseline: str
    gpu: str
    reference_ms: float
    candidate_ms: float
    speedup_low: float
    speedup_high: float
    roofline_share: float
    light_ms: float | None = None


@dataclass(frozen=True)
class Collective:
    name: str
    calls: int
    bytes: int


@dataclass(frozen=True)
class Workload:
    """The task as written has no `globals`. One that was not run has no `status`."""

    globals: dict[str, Any]
    status: Status | None
    reason: str
    shrunk: bool
    speedup: float | None
    timing: Timing | None
    sol_score: float | None = None
    uuid: str | None = None
    message: str | None = None
    max_error: float | None = None
    max_abs_error: float | None = None


@dataclass(frozen=True)
class KernelProfile:
    """All launches of one kernel in a call. docs/timing.md describes the fields."""

    name: str
    line: int
    launches: int
    programs: float
    milliseconds: float | None
    time_share: float | None
    roofline_share: float | None
    bytes: float
    least_bytes: float
    wasted_bytes: float
    operations: float
    tensor_core_operations: float
    registers: int | None
    spilled_bytes: int | None
    shared_memory: int | None
    occupancy: float | None
    limit: str
    sentence: str


@dataclass(frozen=True)
class Verdict:
    """The fields from `ranks` to `symmetric_bytes` are set only for a multi-rank task."""

    status: Status
    reason: str
    message: str
    device: str
    pure: bool | None
    kernel_share: float | None
    max_error: float | None
    speedup: float | None
    timing: Timing | None
    shrunk: bool
    notes: list[str]
    max_abs_error: float | None = None
    sandbox: list[str] = field(default_factory=list)
    ranks: int | None = None
    placement: Placement | None = None
    collectives: list[Collective] = field(default_factory=list)
    bytes_moved: int | None = None
    symmetric_bytes: int | None = None
    printed: str = ""
    workloads: list[Workload] = field(default_factory=list)
    sol_score: float | None = None
    profile: list[KernelProfile] = field(default_factory=list)


@dataclass(frozen=True)
class Observation:
    """After a reset it has `problem` and `task`, and after a step `verdict` and `feedback`.

    `reward` is what the step adds to the episode's best answer, and `best_reward` is that answer's worth.
    """

    episode_id: str
    task_id: str
    problem: str
    task: str
    stage: Stage
    feedback: str
    correct: bool | None
    speedup: float | None
    verdict: Verdict | None
    reward: float
    best_reward: float
    done: bool
    turn: int
    max_turns: int


def prompt_of(start: Observation) -> str:
    # A reset has feedback only if the server cannot run what its prompt asks for. No answer could earn anything.
    if start.feedback:
        raise ValueError(start.feedback)
    return start.problem


_Result = TypeVar("_Result", Timing, Collective, Workload, KernelProfile, Verdict, Observation)


def _build(kind: type[_Result], values: dict[str, Any]) -> _Result:
    return kind(**{one.name: values[one.name] for one in fields(kind) if one.name in values})


def _with_timing(values: dict[str, Any]) -> dict[str, Any]:
    return {**values, "timing": values["timing"] and _build(Timing, values["timing"])}


def read_observation(reply: dict[str, Any]) -> Observation:
    values = {"task": "", "verdict": None, **reply, **reply["observation"], **reply["metadata"]}
    if verdict := values["verdict"]:
        workloads = [_build(Workload, _with_timing(one)) for one in verdict.get("workloads", ())]
        collectives = [_build(Collective, one) for one in verdict.get("collectives", ())]
        profile = [_build(KernelProfile, one) for one in verdict.get("profile") or ()]
        values["verdict"] = _build(
            Verdict, _with_timing(verdict) | {"collectives": collectives, "workloads": workloads, "profile": profile}
        )
    return _build(Observation, values)
