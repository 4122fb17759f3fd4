"""The client of `kettlecorn serve`. It needs only the standard library."""

from kettlecorn.client.env import Env
from kettlecorn.client.judge import Judge
from kettlecorn.client.results import Collective, KernelProfile, Observation, ServerError, Timing, Verdict, Workload

__all__ = ["Collective", "Env", "Judge", "KernelProfile", "Observation", "ServerError", "Timing", "Verdict", "Workload"]
