"""Holds each `WorkerCall` in C++ and its Python function to the same names, fields and types.

A type is a scalar's name, or a list: ["list", item], ["struct", {field: type}], ["enum", names] and so on.
"""

import dataclasses
import importlib
import inspect
import json
import pkgutil
import types
import typing
from collections import abc

import pytest

from kettlecorn import worker
from kettlecorn.worker.calls import WithDescriptors


def describe(annotation, inside=()):
    """A Python annotation, written as the executable writes a C++ type."""
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation in inside:
        return ["recursive"]
    if origin is WithDescriptors:
        return describe(parts[0])
    if origin is typing.Literal:
        return ["enum", list(parts)]
    if dataclasses.is_dataclass(annotation) or typing.is_typeddict(annotation):
        hints = typing.get_type_hints(annotation)
        names = (
            [field.name for field in dataclasses.fields(annotation)] if dataclasses.is_dataclass(annotation) else hints
        )
        fields = {name: describe(hints[name], (*inside, annotation)) for name in names}
        for name in getattr(annotation, "__optional_keys__", ()):
            fields[name] = ["union", *choices(fields[name]), "None"]
        return ["struct", fields]
    described = [describe(part, inside) for part in parts if part is not ...]
    if origin in (types.UnionType, typing.Union):
        return ["union", *described]
    if origin in (dict, abc.Mapping) and described[0] == "str":
        return ["dict", described[1]]
    if origin in (list, set, frozenset, abc.Sequence) or ... in parts:
        return ["list", *described]
    if origin is tuple:
        return ["tuple", *described]
    return {types.NoneType: "None", object: "Any"}.get(annotation) or annotation.__name__


def choices(kind):
    return [choice for part in kind[1:] for choice in choices(part)] if kind[0] == "union" else [kind]


def is_json(kind):
    return kind == "Any" or (kind[0] in ("list", "dict") and is_json(kind[1]))


def mismatches(sent, received, place):
    """Why a value of the one type may not be read as the other."""
    if is_json(sent) and is_json(received):
        return []
    if "union" in (sent[0], received[0]):
        attempts = [[mismatches(one, other, place) for other in choices(received)] for one in choices(sent)]
        return [found for attempt in attempts if all(attempt) for found in attempt[0]]
    if sent[0] == received[0] == "struct":
        lone = [f"{place}.{name} is on one side only" for name in sent[1].keys() ^ received[1].keys()]
        shared = [name for name in sent[1] if name in received[1]]
        return lone + [
            found for name in shared for found in mismatches(sent[1][name], received[1][name], f"{place}.{name}")
        ]
    if sent[0] == received[0] in ("list", "dict", "tuple") and len(sent) == len(received):
        return [found for pair in zip(sent[1:], received[1:], strict=True) for found in mismatches(*pair, place + "[]")]
    if sent[0] == "enum" and (received == "str" or (received[0] == "enum" and set(sent[1]) <= set(received[1]))):
        return []
    return (
        [] if sent == received or (sent, received) == ("int", "float") else [f"{place}: {sent} is read as {received}"]
    )


def compare(name, request, reply, function):
    hints = {key: describe(hint) for key, hint in typing.get_type_hints(function).items()}
    parameters = {key: hints[key] for key in inspect.signature(function).parameters if key != "descriptors"}
    found = mismatches(["struct", {}] if request == "None" else request, ["struct", parameters], name)
    return found + mismatches(hints["return"], reply, name + " returns")


@pytest.fixture(scope="module")
def declared(kettlecorn):
    calls = []
    for line in kettlecorn("--list-worker-calls").stdout.splitlines():
        name, kinds = line.split(" ", 1)
        module, _, function = name.rpartition(".")
        calls.append(
            (name, *json.loads(kinds), getattr(importlib.import_module(f"{worker.__name__}.{module}"), function))
        )
    return calls


def test_both_sides_have_the_same_types(declared):
    assert declared
    assert [found for call in declared for found in compare(*call)] == []


def test_both_sides_have_the_same_functions(declared):
    modules = [
        importlib.import_module(found.name) for found in pkgutil.walk_packages(worker.__path__, worker.__name__ + ".")
    ]
    functions = [value for module in modules for value in vars(module).values() if inspect.isfunction(value)]
    assert {function for function in functions if hasattr(function, "is_worker_call")} == {
        call[-1] for call in declared
    }


def test_each_kind_of_difference_is_found():
    @dataclasses.dataclass
    class Found:
        kind: typing.Literal["a", "b"]
        sizes: list[float]
        line: int | None
        extra: str

    def function(source: str, limit: int) -> Found: ...

    reply = ["struct", {"kind": ["enum", ["a"]], "sizes": ["list", "int"], "line": "int"}]
    assert compare("f", ["struct", {"source": "bool"}], reply, function) == [
        "f.limit is on one side only",
        "f.source: bool is read as str",
        "f returns.extra is on one side only",
        "f returns.kind: ['enum', ['a', 'b']] is read as ['enum', ['a']]",
        "f returns.sizes[]: float is read as int",
        "f returns.line: None is read as int",
    ]
