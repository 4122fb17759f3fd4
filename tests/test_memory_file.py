import os

import pytest

from kettlecorn import memory_file


@pytest.mark.parametrize("size", [1, 8192])
def test_a_fixed_size_stays(size):
    with open(memory_file.create("test"), "r+b") as file:
        memory_file.fix_size(file.fileno(), 4096)
        with pytest.raises(PermissionError):
            os.ftruncate(file.fileno(), size)
        assert file.read() == bytes(4096)
