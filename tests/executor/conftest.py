import pytest


@pytest.fixture(autouse=True)
def executor():
    import torch

    import kettlecorn.cpu

    torch.manual_seed(0)
    kettlecorn.cpu.enable(threads=1)
    yield
    kettlecorn.cpu.disable()
