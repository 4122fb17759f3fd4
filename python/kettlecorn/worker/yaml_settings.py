"""Reads a YAML configuration as plain values. Tags are ignored, so nothing that the file names is imported or run."""

import ast
import contextlib
import itertools
import json
from collections.abc import Iterator
from typing import Any

import yaml

MAX_NODES = 4000  # with aliases expanded
_WORDS = {"true": True, "yes": True, "false": False, "no": False, "null": None, "none": None, "~": None, "": None}


def _scalar(node: yaml.ScalarNode) -> Any:
    """Configuration libraries read `1e-3` and `(1, 2)` as Python does, though YAML makes strings of them."""
    if node.style:
        return node.value
    if node.value.lower() in _WORDS:
        return _WORDS[node.value.lower()]
    with contextlib.suppress(Exception):
        return json.loads(json.dumps(ast.literal_eval(node.value), allow_nan=False))
    return node.value


def _plain(node: yaml.Node, counter: Iterator[int]) -> Any:
    if next(counter) > MAX_NODES:
        raise ValueError("the configuration is too large")
    if isinstance(node, yaml.ScalarNode):
        return _scalar(node)
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, counter) for item in node.value]
    fields = {key.value: _plain(item, counter) for key, item in node.value if isinstance(key, yaml.ScalarNode)}
    merged = fields.pop("<<", None)
    return merged | fields if isinstance(merged, dict) else fields


def parse(text: bytes) -> Any:
    with contextlib.suppress(yaml.YAMLError, ValueError, RecursionError, StopIteration):
        return _plain(next(yaml.compose_all(text, yaml.BaseLoader)), itertools.count())
    return None
