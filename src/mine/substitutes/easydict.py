from typing import Any

MODULES = ["easydict"]
__all__ = ["EasyDict"]


def with_attributes(value: Any) -> Any:
    convert = {
        dict: EasyDict,
        list: lambda items: [with_attributes(item) for item in items],
        tuple: lambda items: tuple(with_attributes(item) for item in items),
    }
    return convert[type(value)](value) if type(value) in convert else value


class EasyDict(dict):
    def __init__(self, d: Any = None, **kwargs: Any) -> None:
        given = dict(d or {}, **kwargs)
        super().__init__(zip(given, map(with_attributes, given.values()), strict=True))

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = with_attributes(value)
