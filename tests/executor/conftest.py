from pathlib import Path

import pytest
import torch

from kettlecorn import cpu


@pytest.fixture(autouse=True)
def executor():
    torch.manual_seed(0)
    cpu.enable(threads=1)
    yield
    cpu.disable()


@pytest.fixture(scope="session")
def vector_sets():
    """The values of KETTLECORN_VECTORS that this processor can run."""
    flags = set(Path("/proc/cpuinfo").read_text().split())
    return ["portable", *(name for name, flag in [("avx2", "avx2"), ("avx512", "avx512vl")] if flag in flags)]
