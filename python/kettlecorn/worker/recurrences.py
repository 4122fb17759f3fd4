"""Recurrent layers on meta tensors, where PyTorch unrolls them, very slowly."""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode


class OneStep(TorchFunctionMode):
    """Runs such a layer's first step, and gives its result the shape of all."""

    def layer(self, function: Any, args: Any) -> tuple[torch.Tensor, ...]:
        sequence, time = args[0], int(args[8])
        step, *states = function(sequence.narrow(time, 0, 1), *args[1:])
        return step.expand(*sequence.shape[:2], -1).contiguous(), *states

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function not in (torch.lstm, torch.gru, torch.rnn_tanh, torch.rnn_relu) or not isinstance(args[3], bool):
            return function(*args, **(kwargs or {}))
        return self.layer(function, args)
