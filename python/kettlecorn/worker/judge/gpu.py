"""Readies a warm parent whose workers will use a GPU."""

from kettlecorn.private_triton import compiling


def warm_up() -> None:
    compiling.warm_up_gpu()
