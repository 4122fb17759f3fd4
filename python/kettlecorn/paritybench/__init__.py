"""What KernelBook's rows import as `_paritybench_helpers`, a module that no package index has.

Workers offer this module under that name. src/spec/paritybench.cpp copies its definitions into the text that leaves
Kettlecorn, so each stands alone but for torch, and has no two blank lines in a row.
"""

import torch


class _mock_config(dict[str, object]):
    def __getattr__(self, name: str) -> object:
        if name not in self:
            raise AttributeError(name)
        return self[name]


def _mock_layer(in_features: int = 0, out_features: int = 0, *_: object, **options: bool) -> torch.nn.Module:
    if in_features and out_features:
        return torch.nn.Linear(in_features, out_features, **options)
    layer = torch.nn.ReLU()
    vars(layer)["expansion"] = 1
    return layer
