from typing import Any

MODULES = ["beartype", "overrides", "typeguard"]
__all__ = ["beartype", "check_argument_types", "check_return_type", "overrides", "typechecked"]


def overrides(method: Any) -> Any:
    return method


def beartype(function: Any) -> Any:
    return function


def typechecked(function: Any) -> Any:
    return function


def check_argument_types() -> bool:
    return True


def check_return_type(value: Any) -> bool:
    return True
