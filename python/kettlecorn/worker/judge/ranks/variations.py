"""Makes a rank's inputs differ from trial to trial and from rank to rank, where the task's own do not."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import torch
import torch.distributed as dist

from kettlecorn.worker.judge import instruments, variations
from kettlecorn.worker.judge.weights import is_constant
from kettlecorn.worker.tasks import seed_everything

T = TypeVar("T")


def _can_vary(tensor: torch.Tensor) -> bool:
    return variations.can_vary(tensor) and not variations.is_labels(tensor)


def _gathered(value: T) -> list[T]:
    everyone = [value] * dist.get_world_size()
    dist.all_gather_object(everyone, value)
    return everyone


def with_scaled_columns(tensors: Sequence[torch.Tensor], seed: int) -> list[torch.Tensor]:
    """With a factor for each column, so that a mean over many rows is no longer the same for every draw."""
    seed_everything(seed)
    return [
        tensor * torch.randn(tensor.shape[-1], device="cpu").exp().to(tensor)
        if _can_vary(tensor) and tensor.dim() > 1
        else tensor
        for tensor in tensors
    ]


@dataclass
class FirstDraw:
    digests: list[int]
    alike: list[bool]  # whether every rank has the same

    @staticmethod
    def of(tensors: Sequence[torch.Tensor]) -> "FirstDraw":
        """A collective."""
        digests = [instruments.digest_values(tensor) for tensor in tensors]
        everyone = _gathered(digests)
        alike = [all(theirs[i : i + 1] == [digest] for theirs in everyone) for i, digest in enumerate(digests)]
        return FirstDraw(digests, alike)

    def _sharded(self) -> list[int]:
        """The inputs that are data. What all ranks have in common is more likely a table, and keeps its order."""
        return [index for index, alike in enumerate(self.alike) if not alike] or [0]

    def vary(self, tensors: Sequence[torch.Tensor], variation: str, size: float, seed: int) -> list[torch.Tensor]:
        """A collective. A tensor that some ranks have in common stays so, unless they have everything in common."""
        digests = [instruments.digest_values(tensor) for tensor in tensors]
        repeats = all(_gathered(digests == self.digests))  # or a rank with no data would scale what all share
        rank = dist.get_rank() if all(self.alike) else 0
        chosen = [_can_vary(tensor) for tensor in tensors]
        varied = []
        for index, tensor in enumerate(tensors):
            seed_everything(hash((seed, index, digests[index], rank)) % 2**62)
            if chosen[index] and (repeats or rank):
                factor = 0.5 + float(torch.rand((), device="cpu")) / 2
                tensor = torch.rand_like(tensor) if is_constant(tensor) else tensor * factor
            if chosen[index]:
                (tensor,) = variations.vary([tensor], variation, size)
            elif repeats and not any(chosen) and tensor.dim() > 0 and index in self._sharded():
                tensor = tensor[torch.randperm(len(tensor), device="cpu")]
            varied.append(tensor)
        return varied
