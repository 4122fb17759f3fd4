"""CUDA C++ through `load_inline`. The executable has it built in another worker, and caches it by content."""

import importlib.util
import inspect
import os
import shutil
from pathlib import Path
from typing import Any

import torch
from torch.utils import cpp_extension

import kettlecorn.cpu
from kettlecorn.worker import serve
from kettlecorn.worker.judge import instruments

_load_inline = cpp_extension.load_inline
_IRRELEVANT = ("verbose", "build_directory", "keep_intermediates", "use_pch")


class BuildError(Exception):
    pass


def build(arguments: dict[str, Any], capability: str) -> serve.WithDescriptors:
    """Runs in a worker of its own, which sees no GPU."""
    os.environ.update(TORCH_CUDA_ARCH_LIST=capability, MAX_JOBS="2")
    folder = Path("build").resolve()
    folder.mkdir()
    library = folder / f"{arguments['name']}.so"
    try:
        _load_inline(**arguments, build_directory=str(folder))
    except Exception:
        if not library.exists():  # otherwise only loading failed, which the candidate's worker will report
            raise
    return serve.WithDescriptors(None, [os.open(library, os.O_RDONLY)])


def _load_built(*args: Any, **kwargs: Any) -> Any:
    given = inspect.signature(_load_inline).bind(*args, **kwargs).arguments
    arguments = {name: value for name, value in sorted(given.items()) if name not in _IRRELEVANT}
    answer, descriptors = serve.ask({"build": arguments})
    if "error" in answer:
        raise BuildError(answer["error"])
    if not descriptors:
        raise kettlecorn.cpu.Unsupported("CUDA C++")
    library = Path(f"extension_{answer['key']}.so").resolve()
    with open(descriptors[0], "rb") as source:
        if not library.exists():
            with library.open("wb") as target:
                shutil.copyfileobj(source, target)
    if not arguments.get("is_python_module", True):
        torch.ops.load_library(str(library))
        return str(library)
    spec: Any = importlib.util.spec_from_file_location(arguments["name"], library)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def intercept() -> None:
    vars(cpp_extension)["load_inline"] = _load_built


class OwnKernels:
    """A kernel is the candidate's if its name is in a library that the candidate built."""

    def __init__(self) -> None:
        self._folder = os.getcwd()
        self._libraries: list[str] = []
        self._known: dict[str, bool] = {}

    def libraries(self) -> list[str]:
        self._libraries = self._libraries or self._find()
        return self._libraries

    def _find(self) -> list[str]:
        """Triton's launchers, in its cache, hold no kernels."""
        built = [path for path in instruments.loaded_libraries() if path.startswith(self._folder)]
        return [path for path in built if not path.startswith(os.environ["TRITON_CACHE_DIR"])]

    def __contains__(self, name: str) -> bool:
        if name not in self._known:
            built = self._find()
            self._known[name] = any(name.encode() + b"\0" in Path(path).read_bytes() for path in built)
        return self._known[name]
