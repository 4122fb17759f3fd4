from typing import Any

MODULES = ["easydict"]
__all__ = ["EasyDict"]


class EasyDict(dict):
    def __init__(self, d: Any = None, **kwargs: Any) -> None:
        self.update(d or {}, **kwargs)

    def __setitem__(self, key: str, value: Any) -> None:
        if type(value) in (list, tuple):
            value = type(value)(EasyDict(item) if isinstance(item, dict) else item for item in value)
        elif isinstance(value, dict) and not isinstance(value, EasyDict):
            value = EasyDict(value)
        super().__setitem__(key, value)
        super().__setattr__(key, value)

    __setattr__ = __setitem__

    def update(self, d: Any = (), **kwargs: Any) -> None:
        for key, value in dict(d, **kwargs).items():
            self[key] = value
