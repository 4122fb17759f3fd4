"""Importing this into a warm parent readies it for workers that use a GPU. It does not initialise CUDA."""

from kettlecorn.private_triton import compiling


def warm_up() -> None:
    compiling.warm_up_gpu()
