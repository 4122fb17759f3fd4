"""What a model holds. Its own `parameters` or `modules` may leave things out, take no arguments, or be a list."""

import torch
from torch.nn import Module


def modules(model: Module) -> list[Module]:
    return [module for _, module in Module.named_modules(model)]


def parameters(model: Module, recurse: bool = True, remove_duplicate: bool = True) -> dict[str, torch.nn.Parameter]:
    return dict(Module.named_parameters(model, recurse=recurse, remove_duplicate=remove_duplicate))


def buffers(model: Module, recurse: bool = True, remove_duplicate: bool = True) -> dict[str, torch.Tensor]:
    return dict(Module.named_buffers(model, recurse=recurse, remove_duplicate=remove_duplicate))


def weights(model: Module, recurse: bool = True) -> list[torch.Tensor]:
    return [*parameters(model, recurse).values(), *buffers(model, recurse).values()]
