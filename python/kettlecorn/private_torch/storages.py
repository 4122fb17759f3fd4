"""Who uses a tensor's memory."""

import torch

_SOLE_USERS = 2  # the tensor, and the storage's Python object


def owns_its_memory(tensor: torch.Tensor) -> bool:
    """Whether it fills, in order, memory that PyTorch allocated and that no other tensor or array views."""
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.layout != torch.strided or tensor.is_nested:
        return False
    storage = tensor.untyped_storage()
    is_whole = tensor.is_contiguous() and tensor.nbytes == storage.nbytes()
    return is_whole and storage.resizable() and torch._C._storage_Use_Count(storage._cdata) == _SOLE_USERS
