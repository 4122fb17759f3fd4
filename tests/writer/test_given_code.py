"""Models that are given the task's own classes or modules, or that find them in a registry."""

import pytest
import torch

from inductor.pairs import build_pairs

TASK = """
import torch
import torch.nn as nn


class Registry(dict):
    def register(self, cls):
        self[cls.__name__] = cls
        return cls


BLOCKS, MAKERS = Registry(), {{}}


def maker(function):
    MAKERS[function.__name__] = function
    return function


@BLOCKS.register
class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.fc = nn.Linear(width, width)

    def forward(self, x):
        return self.fc(x).tanh()


class Twice(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, x):
        return self.inner(x) * 2


@maker
def wide():
    return Twice(Block(8))


class {name}(nn.Module):
    def __init__(self, part):
        'Its first statement is a docstring.'
        super().__init__()
        self.part = {built}

    def forward(self, x):
        return self.part(x).sin()


def get_inputs():
    return [torch.randn(3, 8)]


def get_init_inputs():
    return {arguments}
"""
CASES = {
    "GivenClass": ("part(8)", '[[], {"part": Block}]'),
    "GivenModule": ("part", "[[Twice(Block(8))], {}]"),
    "GivenFactorysModule": ("part", '[[], {"part": wide()}]'),
    "GivenList": ("part[1]", '[[], {"part": [Block(8), Block(8)]}]'),
    "FindsClass": ("BLOCKS[part](8)", '[["Block"], {}]'),
    "FindsFunction": ("MAKERS[part]()", '[["wide"], {}]'),
}


def build(kettlecorn, tmp_path_factory, names, generator):
    tasks = tmp_path_factory.mktemp("tasks")
    for name in names:
        built, arguments = CASES[name]
        (tasks / f"{name}.py").write_text(TASK.format(name=name, built=built, arguments=arguments))
    return build_pairs(kettlecorn, tmp_path_factory, tasks, generator=generator)


@pytest.mark.parametrize("name", CASES)
def test_the_kernels_do_all_the_work(kettlecorn, tmp_path_factory, executor, name):
    pair, x = build(kettlecorn, tmp_path_factory, [name], "writer")[name], torch.randn(5, 8)
    assert pair.row["pure"]
    torch.testing.assert_close(pair.build(pair.new)(x), pair.build(pair.original)(x), atol=1e-2, rtol=1e-2)
    if name == "GivenModule":
        given = pair.task.Twice(pair.task.Block(8))
        assert list(pair.new(given).state_dict()) == list(pair.original(given).state_dict())
        assert type(given.inner) is pair.task.Block
        assert pair.new(given).part.inner.fc.weight is given.inner.fc.weight


def test_inductor_keeps_what_a_registry_holds(kettlecorn, tmp_path_factory):
    assert set(build(kettlecorn, tmp_path_factory, ["FindsClass"], "inductor")) == {"FindsClass"}
