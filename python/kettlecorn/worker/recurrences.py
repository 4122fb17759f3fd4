"""Recurrent layers on meta tensors, where PyTorch unrolls them, very slowly."""

import contextlib
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from kettlecorn.private_torch.dispatch import unobserved


class OneStep(TorchFunctionMode):
    """Runs such a layer's first step, and gives its result the shape of all.

    With `record`, other modes do not see that step, and it is told of the whole layer.
    """

    def __init__(self, record: Callable[[str, Any, Any], None] | None = None) -> None:
        super().__init__()
        self._record = record

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function not in (torch.lstm, torch.gru, torch.rnn_tanh, torch.rnn_relu) or not isinstance(args[3], bool):
            return function(*args, **(kwargs or {}))
        with unobserved() if self._record else contextlib.nullcontext():
            step, *states = function(args[0].narrow(int(args[8]), 0, 1), *args[1:])
            result = step.expand(*args[0].shape[:2], -1).contiguous(), *states
            if self._record:
                self._record(function.__name__, args, result)
        return result
