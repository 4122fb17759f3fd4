"""Readies a warm parent, and then each of its workers, for a GPU."""

import os

import torch

from kettlecorn.private_triton import compiling


def warm_up() -> None:
    compiling.warm_up_gpu()


def expect_one_stream() -> None:
    """A context with one hardware queue is made in under half the time. Other streams still work, but share it."""
    os.environ["CUDA_DEVICE_MAX_CONNECTIONS"] = "1"


def connect() -> None:
    """Makes the CUDA context. The driver makes one at a time, slowly, so this is done without waiting for a turn."""
    torch.cuda.init()
    torch.cuda.mem_get_info()
