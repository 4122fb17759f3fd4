import re
from pathlib import Path

from kettlecorn.target import GPU, Target

HEADER = Path(__file__).parents[2] / "src" / "spec" / "target.hpp"


def test_python_reads_the_target_of_the_shared_library_field_for_field():
    assert [name for name, _ in Target._fields_] == re.findall(r"^    \.(\w+) = ", HEADER.read_text(), re.MULTILINE)
    assert (GPU.name, GPU.major, GPU.minor, GPU.memory) == (b"NVIDIA H100", 9, 0, 80 << 30)
    assert list(GPU.max_grid) == [2**31 - 1, 65535, 65535]
