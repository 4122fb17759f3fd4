"""A folder of src/ includes only the folders in the rows below its own, as ARCHITECTURE.md says."""

import re
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src"

ROWS = [
    "cli",
    "cluster",
    "build generate trajectories eval serve mcp export report discover",
    "synth writer mistakes",
    "dataset inductor llm",
    "sources sizing",
    "mine",
    "run tuning",
    "judge",
    "spec",
    "languages store syntax",
    "worker",
    "executor sandbox instrument",
    "util spec/target.hpp",
]
DEPTH = {name: depth for depth, row in enumerate(ROWS) for name in row.split()}


def layer_of(path):
    return path if path in DEPTH else path.partition("/")[0]


def test_includes_go_only_downwards():
    includes = {
        (path.relative_to(SOURCE).as_posix(), included)
        for path in SOURCE.glob("*/**/*.?pp")
        for included in re.findall(r'^#include "(\w+/.*)"', path.read_text(), re.MULTILINE)
    }
    assert ("spec/task.cpp", "util/hash.hpp") in includes
    upwards = [
        f"{file} includes {included}"
        for file, included in sorted(includes)
        if layer_of(file) != layer_of(included) and DEPTH[layer_of(file)] >= DEPTH[layer_of(included)]
    ]
    assert upwards == []
