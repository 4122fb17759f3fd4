import pytest
import torch

from kettlecorn import cpu


@pytest.fixture
def executor():
    cpu.enable()
    with torch.no_grad():
        yield
    cpu.disable()
