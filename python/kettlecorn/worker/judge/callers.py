"""Tells a candidate's code from PyTorch's and ours."""

import sys
from types import FrameType

# Any other module may be one that the candidate imported.
_NOT_THE_CANDIDATE = {"torch", "torchvision", "triton", "kettlecorn", "task"}


def is_candidate_code(frame: FrameType) -> bool:
    """Whether the frame runs the candidate's file, or a module that it uses."""
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return package == "candidate" or ("candidate" in sys.modules and package not in _NOT_THE_CANDIDATE)


def called_by_candidate() -> bool:
    """Of the function that calls this one."""
    return is_candidate_code(sys._getframe(2))
