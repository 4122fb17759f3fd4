"""Telling the operators that autograd runs by itself from those that some code asks for."""

import sys
from types import CodeType, FrameType
from typing import Literal

import torch
from torch.autograd.function import BackwardCFunction

# "builtin": for the backward of one of PyTorch's operators. "function": on the results of a Function's `backward`.
Caller = Literal["code", "builtin", "function"]

_OURS = ("torch", "kettlecorn")


def _is_called_only_by(root: CodeType) -> bool:
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code is not root:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in _OURS or frame.f_code is BackwardCFunction.apply.__code__:
            return False
        frame = frame.f_back
    return frame is not None


def caller_of_operator(root: CodeType) -> tuple[Caller, int]:
    """Who runs the current operator, and the number of the node of the graph that it makes or belongs to.

    `root` is the function that starts the backward pass, on this thread.
    """
    node = torch._C._current_autograd_node()
    if node is None or not _is_called_only_by(root):
        return "code", torch._C._autograd._get_sequence_nr() - 1
    return "function" if isinstance(node, BackwardCFunction) else "builtin", node._sequence_nr()
