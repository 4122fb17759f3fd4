import functools
from collections.abc import Callable
from logging import getLogger as get_logger
from typing import Any

import torch
from torch.nn import functional

MODULES = ["transformers"]
__all__ = [
    "ACT2FN", "add_code_sample_docstrings", "add_end_docstrings", "add_start_docstrings",
    "add_start_docstrings_to_callable", "add_start_docstrings_to_model_forward", "apply_chunking_to_forward",
    "get_logger", "replace_return_docstrings",
]  # fmt: skip

ACT2FN = {
    "gelu": functional.gelu,
    "gelu_new": functools.partial(functional.gelu, approximate="tanh"),
    "relu": functional.relu,
    "silu": functional.silu,
    "swish": functional.silu,
    "tanh": torch.tanh,
}


def add_start_docstrings(*args: Any, **kwargs: Any) -> Callable[[Any], Any]:
    return lambda function: function


add_code_sample_docstrings = add_start_docstrings
add_end_docstrings = add_start_docstrings
add_start_docstrings_to_callable = add_start_docstrings
add_start_docstrings_to_model_forward = add_start_docstrings
replace_return_docstrings = add_start_docstrings


def apply_chunking_to_forward(forward_fn: Callable[..., Any], chunk_size: int, chunk_dim: int, *inputs: Any) -> Any:
    if chunk_size <= 0:
        return forward_fn(*inputs)
    chunks = zip(*(tensor.split(chunk_size, chunk_dim) for tensor in inputs))
    return torch.cat([forward_fn(*chunk) for chunk in chunks], chunk_dim)
