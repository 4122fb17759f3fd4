"""A pair follows the mode and the precision that it was built for, and refuses the others where they matter."""

import pytest
import torch

from inductor.pairs import build_pairs

TASK = """import torch
from torch import nn
from torch.nn import functional as F


class {name}(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.steps = {layer}, 0

    def forward(self, x):
        {body}
{more}

def get_inputs():
    return [torch.randn(5, 6)]


def get_init_inputs():
    return []
"""
FREEZES = "\n    def train(self, mode=True):\n        super().train(mode).layer.eval()\n        return self\n"
# Each: its layer, the body of its `forward`, and further methods.
MODELS = {
    "Normalises": ("nn.BatchNorm1d(6)", "return self.layer(x).sin()", ""),
    "Frozen": ("nn.BatchNorm1d(6)", "return self.layer(x).cos()", FREEZES),
    "Drops": ("nn.Dropout(0.5)", "return self.layer(x).exp()", ""),
    "Branches": ("None", "return x.tanh() if self.training else x.erf()", ""),
    "Counts": ("None", "self.steps += self.training; return x.atan() * (1 + (self.steps > 99))", ""),
    "WhenLarge": ("None", "return x.sinh() * (2 if self.training and x.shape[0] > 20 else 3)", ""),
    "Indifferent": ("nn.Dropout(0.0)", "return F.dropout(self.layer(x), 0.0, self.training).cosh()", ""),
    "Layers": ("nn.Sequential(nn.Linear(6, 9), nn.LayerNorm(9), nn.GELU())", "return self.layer(x).softmax(1)", ""),
}


@pytest.fixture(scope="module")
def build(kettlecorn, tmp_path_factory):
    def build(names, *flags):
        tasks = tmp_path_factory.mktemp("tasks")
        for name in names:
            layer, body, more = MODELS[name]
            (tasks / f"{name}.py").write_text(TASK.format(name=name, layer=layer, body=body, more=more))
        return build_pairs(kettlecorn, tmp_path_factory, tasks, *flags)

    return build


@pytest.fixture(scope="module")
def pairs(build):
    return build(MODELS.keys() - {"Layers"})


@pytest.mark.parametrize("name", ["Normalises", "Frozen", "Drops", "Branches", "Counts", "WhenLarge"])
def test_a_pair_refuses_training_mode_where_it_matters(pairs, name, executor):
    pair, x = pairs[name], torch.randn(30, 6)
    with pytest.raises(ValueError, match=r"call eval\(\) on the model"):
        pair.new()(x)
    torch.testing.assert_close(pair.build(pair.new)(x), pair.build(pair.original)(x))


def test_a_pair_follows_its_layers_modes_and_not_the_models(pairs, executor):
    x = torch.randn(5, 6)
    torch.testing.assert_close(pairs["Indifferent"].new()(x), pairs["Indifferent"].original()(x))
    model = pairs["Drops"].new()
    model.layer.eval()
    torch.testing.assert_close(model(x), x.exp())
    model.eval().layer.train()
    with pytest.raises(ValueError, match="Dropout in eval"):
        model(x)


def test_a_pair_for_training_mode_updates_its_statistics(build, executor):
    pair = build(["Normalises"], "--mode", "train")["Normalises"]
    new, original = pair.new(), pair.original()
    for x in (torch.randn(5, 6), torch.randn(9, 6) + 1):
        torch.testing.assert_close(new(x), original(x))
    torch.testing.assert_close(new.state_dict(), original.state_dict())
    assert (pair.row["mode"], pair.row["pure"]) == ("train", True)
    with pytest.raises(ValueError, match=r"call train\(\) on the model"):
        new.eval()(x)


@pytest.mark.parametrize(("precision", "dtype"), [("bf16", torch.bfloat16), ("fp16", torch.float16)])
def test_a_pair_is_built_for_16_bits(build, precision, dtype, executor):
    pair, x = build(["Layers"], "--precision", precision)["Layers"], torch.randn(7, 6)
    got = pair.build(pair.new).to(dtype)(x.to(dtype))
    assert (got.dtype, pair.row["precision"], pair.row["pure"], pair.row["dynamic"]) == (dtype, precision, True, True)
    torch.testing.assert_close(got.float(), pair.build(pair.original)(x), atol=10 * torch.finfo(dtype).eps, rtol=0)
    with pytest.raises(ValueError, match=str(dtype)):
        pair.build(pair.new)(x)
