"""CUDA C++ through `load_inline`, or in files. The executable has another worker build it, and caches it."""

import importlib.util
import inspect
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.utils import cpp_extension

import kettlecorn.cpu
from kettlecorn.ptx import narrowest_float, ptx_of
from kettlecorn.worker import serve
from kettlecorn.worker.calls import WithDescriptors, worker_call
from kettlecorn.worker.judge import instruments
from kettlecorn.worker.judge.setup import Question, SolutionSpec

_load_inline = cpp_extension.load_inline
_COMPILED = (".cu", ".cpp", ".cc", ".cxx", ".c")
_INCLUDE = re.compile(r'^\s*#\s*include\s*["<](.+?)[">]', re.M)
_CUTLASS = ["/usr/local/cutlass/include", "/usr/local/cutlass/tools/util/include"]
_IRRELEVANT = ("verbose", "build_directory", "keep_intermediates", "use_pch")

libraries: dict[str, Path] = {}  # that this worker has been given, by the arguments of their builds


class BuildError(Exception):
    pass


@dataclass
class _Built:
    key: str
    error: str


class _Unloaded:
    """Stands for a library where there is no GPU. Only a call fails, so Triton kernels are still checked."""

    def __getattr__(self, name: str) -> "_Unloaded":
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        raise kettlecorn.cpu.Unsupported("CUDA C++")


def _load_files(files: dict[str, str], build_directory: str, extra_ldflags: list[str], **arguments: Any) -> None:
    paths = {Path(build_directory, name): text for name, text in files.items()}
    for path, text in paths.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    included = {Path(name).name for text in files.values() for name in _INCLUDE.findall(text)}
    cpp_extension.load(
        sources=[str(path) for path in paths if path.suffix in _COMPILED and path.name not in included],
        extra_include_paths=[build_directory, *_CUTLASS],
        extra_ldflags=[*extra_ldflags, f"-L{cpp_extension.CUDA_HOME}/lib64/stubs"],  # for `-lcuda` with no driver
        with_cuda=True,
        build_directory=build_directory,
        **arguments,
    )


@worker_call
def build(arguments: Any, capability: str) -> WithDescriptors[None]:
    """Runs `load_inline` or `load` in a worker of its own, which sees no GPU."""
    if "files" in arguments and float(capability) >= 9:  # Solutions count on the instructions of their own GPU.
        capability += "a"
    os.environ.update(TORCH_CUDA_ARCH_LIST=f"{capability}+PTX", MAX_JOBS="2")
    # Each kernel's PTX is left readable in the library, to show which float types it uses.
    flags = arguments.get("extra_cuda_cflags") or []
    targets = set(re.findall(r"arch=(compute_\w+)", " ".join(flags)))
    arguments["extra_cuda_cflags"] = [*flags, *(f"-gencode=arch={t},code={t}" for t in targets), "--no-compress"]
    folder = Path("build").resolve()
    folder.mkdir()
    library = folder / f"{arguments['name']}.so"
    try:
        (_load_files if "files" in arguments else _load_inline)(**arguments, build_directory=str(folder))
    except Exception:
        if not library.exists():  # otherwise only loading failed, which the candidate's worker will report
            raise
    return WithDescriptors(None, [os.open(library, os.O_RDONLY)])


def _ask_for_library(arguments: dict[str, Any]) -> Path | None:
    answer, descriptors = serve.ask(Question(build=arguments))
    built = _Built(**answer)
    if built.error:
        raise BuildError(built.error)
    if not descriptors:
        return None
    library = Path(f"extension_{built.key}.so").resolve()
    with open(descriptors[0], "rb") as source:
        if not library.exists():
            with library.open("wb") as target:
                shutil.copyfileobj(source, target)
    return libraries.setdefault(repr(arguments), library)


def _load_built(arguments: dict[str, Any]) -> Any:
    library = libraries.get(repr(arguments)) or _ask_for_library(arguments)
    if library is None:
        return _Unloaded()
    if not arguments.get("is_python_module", True):
        torch.ops.load_library(str(library))
        return str(library)
    spec: Any = importlib.util.spec_from_file_location(arguments["name"], library)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _load_inline_built(*args: Any, **kwargs: Any) -> Any:
    given = inspect.signature(_load_inline).bind(*args, **kwargs).arguments
    return _load_built({name: value for name, value in sorted(given.items()) if name not in _IRRELEVANT})


def intercept() -> None:
    vars(cpp_extension)["load_inline"] = _load_inline_built


def load_files(files: dict[str, str], spec: SolutionSpec) -> Any:
    """Under the name that SOL-ExecBench builds a solution with, which one may have written out."""
    flags = {"extra_cflags": spec.cflags, "extra_cuda_cflags": spec.cuda_cflags, "extra_ldflags": spec.ld_flags}
    return _load_built({"name": "benchmark_kernel", "files": files, **flags})


class OwnKernels:
    """A kernel is the candidate's if its name is in a library that the candidate built."""

    def __init__(self) -> None:
        self._folder = os.getcwd()
        self._libraries: list[str] = []
        self._known: dict[str, bytes | None] = {}

    def libraries(self) -> list[str]:
        self._libraries = self._libraries or self._find()
        return self._libraries

    def _find(self) -> list[str]:
        """Triton's launchers, in its cache, hold no kernels."""
        built = [path for path in instruments.loaded_libraries() if path.startswith(self._folder)]
        return [path for path in built if not path.startswith(os.environ["TRITON_CACHE_DIR"])]

    def _code_of(self, name: str) -> bytes | None:
        """The kernel's PTX, which may be missing; nothing if it is not the candidate's."""
        if name not in self._known:
            holding = [data for path in self._find() if name.encode() + b"\0" in (data := Path(path).read_bytes())]
            self._known[name] = ptx_of(name, holding[0]) if holding else None
        return self._known[name]

    def __contains__(self, name: str) -> bool:
        return self._code_of(name) is not None

    def narrowest(self, names: list[str]) -> int:
        return narrowest_float(b"".join(self._code_of(name) or b"" for name in names))
