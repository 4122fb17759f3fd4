import copy
from typing import Any

MODULES = ["fvcore.common.config", "yacs.config"]
__all__ = ["CfgNode"]


class CfgNode(dict):
    def __init__(self, init_dict: dict | None = None, key_list: Any = None, new_allowed: bool = False) -> None:
        for key, value in copy.deepcopy(init_dict or {}).items():
            self[key] = CfgNode(value) if isinstance(value, dict) else value

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(key)
        return self[key]

    __setattr__ = dict.__setitem__

    def clone(self) -> "CfgNode":
        return copy.deepcopy(self)

    # These only decide which later changes are refused.
    def freeze(self, *args: Any, **kwargs: Any) -> None:
        pass

    defrost = register_deprecated_key = register_renamed_key = set_new_allowed = freeze
