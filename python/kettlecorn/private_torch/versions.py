"""PyTorch's count of the in-place writes to a tensor."""

import torch


def write_count(tensor: torch.Tensor) -> int | None:
    """Grows whenever PyTorch writes the tensor or a view of it. None for inference tensors, which keep no count."""
    return None if tensor.is_inference() else tensor._version
