from typing import Any

MODULES = ["omegaconf"]
__all__ = ["DictConfig", "ListConfig"]


# Only for code that asks whether an argument is one.
class DictConfig:
    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        raise ModuleNotFoundError("No module named 'omegaconf'", name="omegaconf")


# Only for code that asks whether an argument is one.
class ListConfig:
    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        raise ModuleNotFoundError("No module named 'omegaconf'", name="omegaconf")
