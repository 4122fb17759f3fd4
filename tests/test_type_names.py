"""Two C++ types of one name share their inline functions, and the linker says nothing."""

import re
from collections import defaultdict
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src"


def test_no_type_is_defined_twice_in_a_namespace():
    files = defaultdict(set)
    for path in SOURCE.rglob("*.?pp"):
        namespaces = []
        for line in path.read_text().splitlines():
            if opened := re.fullmatch(r"(?:inline )?namespace ?([\w:]*) \{(?: +//.*)?", line):
                namespaces.append(opened[1])
            elif line.startswith("}  // namespace"):
                namespaces.pop()
            elif (found := re.match(r"(?:struct|class|enum class) (\w+)(?: .*)? \{", line)) and all(namespaces):
                files["::".join([*namespaces, found[1]])].add(path.name)
    assert files["kettlecorn::Verdict"] == {"verdict.hpp"}
    assert {name: found for name, found in files.items() if len(found) > 1} == {}
