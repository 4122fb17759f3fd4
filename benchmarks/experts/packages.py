"""Makes a package quick to import and to tune, inside a candidate."""

import importlib.util
import os
import pkgutil
import sys
from typing import Any

from triton.runtime import Autotuner

# Their `__init__.py` imports hundreds of kernels, which would cost each verdict up to ten seconds.
_LEFT_EMPTY = ("liger_kernel.ops", "fla.ops", "fla.modules", "flag_gems", "flag_gems.ops", "flag_gems.fused")
# Liger imports these if they are installed, which takes as long.
_HIDDEN = ("peft", "transformers")


def find(name: str) -> Any:
    os.environ["GEMS_VENDOR"] = "nvidia"  # or FlagGems asks `nvidia-smi`
    sys.modules.update(dict.fromkeys(_HIDDEN))
    for package in _LEFT_EMPTY:
        if package.partition(".")[0] == name.partition(".")[0] and package not in sys.modules:
            spec = importlib.util.find_spec(package)
            assert spec is not None
            sys.modules[package] = importlib.util.module_from_spec(spec)
    return pkgutil.resolve_name(name)


def limit_configurations(count: int) -> None:
    prune = Autotuner.prune_configs
    Autotuner.prune_configs = lambda tuner, kwargs: prune(tuner, kwargs)[:count]
