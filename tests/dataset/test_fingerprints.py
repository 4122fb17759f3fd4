"""The fingerprints of KernelBench that ship in the package must follow any change to how tasks are hashed."""

import json
from pathlib import Path

import kettlecorn as package

TASK = """import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential({})

    def forward(self, x):
        return self.layers(x)


def get_inputs():
    return [torch.rand(2, 4, 9, 9)]


def get_init_inputs():
    return []
"""
# What computes the same as some of the benchmark's tasks, by their level and number.
LAYERS = {
    (1, 19): "nn.ReLU()",
    (1, 23): "nn.Softmax(2)",
    (1, 33): "nn.BatchNorm2d(4)",
    (1, 45): "nn.AvgPool2d(3)",
    (2, 69): "nn.Conv2d(4, 5, 2), nn.Hardswish(), nn.ReLU()",
}


def read(text):
    records = [json.loads(line) for line in text.splitlines() if not line.startswith("#")]
    return {(record["level"], record["problem"]): record for record in records}


def test_the_command_gives_the_graphs_that_ship(kettlecorn, tmp_path):
    for (level, problem), layers in LAYERS.items():
        (tmp_path / f"level{level}").mkdir(exist_ok=True)
        (tmp_path / f"level{level}/{problem}_Task.py").write_text(TASK.format(layers))
    made = read(kettlecorn("fingerprint", tmp_path).stdout)
    shipped = read(Path(package.__file__).with_name("kernelbench_fingerprints.jsonl").read_text())
    assert {key: record["graph"] for key, record in made.items()} == {key: shipped[key]["graph"] for key in LAYERS}
    assert made[1, 19]["text"][:4] == [62518, 30546, 43072, 4479], (
        "texts are hashed in another way: remake the fingerprints"
    )
    assert len(shipped) == 270 and all(len(record["text"]) == 128 for record in shipped.values())
    assert all(record["graph"] for (level, _), record in shipped.items() if level < 4)
