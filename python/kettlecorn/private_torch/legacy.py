"""Lets code in the style of torch 2.5's Inductor, as in KernelBook, run on this torch."""

import sys
from collections.abc import Callable, Mapping
from types import ModuleType, SimpleNamespace
from typing import Any

import torch
from torch._inductor.runtime import triton_helpers, triton_heuristics  # noqa: F401

from kettlecorn.target import GPU

Grid = Callable[[Mapping[str, Any]], tuple[int, int, int]]
_MAX_Y_BLOCKS = GPU.max_grid[1]
_SLOW_MODULE = "torch._inductor.select_algorithm"


def _grid(*sizes: int) -> Grid:
    """The sizes come outermost first. Blocks beyond the y axis's limit move to the z axis."""

    def blocks(meta: Mapping[str, Any]) -> tuple[int, int, int]:
        counts = [-(-size // meta.get(f"{axis}BLOCK", 1)) for axis, size in zip("XYZ", sizes[::-1], strict=False)]
        x, y, z = [*counts, 1, 1][:3]
        if len(sizes) == 2 and y > _MAX_Y_BLOCKS:
            z = -(-y // _MAX_Y_BLOCKS)
            y = -(-y // z)
        return x, y, z

    return blocks


def _split_scan_grid(rows: int, length: int) -> Grid:
    return lambda meta: (-(-length // meta.get("RBLOCK", 1)), rows, 1)


def _library_calls() -> ModuleType:
    """Stands in for the module that holds `extern_kernels`, which takes seconds to import."""

    def convolution(x: Any, weight: Any, bias: Any = None, **options: Any) -> Any:
        return torch.convolution(x, weight, bias, **options)

    module = ModuleType(_SLOW_MODULE)
    calls = {name: getattr(torch, name) for name in ("mm", "addmm", "bmm", "baddbmm", "_int_mm")}
    vars(module)["extern_kernels"] = SimpleNamespace(**calls, bias_addmm=torch.addmm, convolution=convolution)
    return module


def _allocator(device: str) -> Callable[..., torch.Tensor]:
    """Inductor's own allocates behind the dispatcher's back, where the memory could not be poisoned."""
    return lambda size, stride, dtype: torch.empty_strided(size, stride, dtype=dtype, device=device)


def allow_inductor() -> None:
    """For a package that compiles with Inductor, and so needs the real module."""
    if not hasattr(sys.modules.get(_SLOW_MODULE), "__file__"):
        sys.modules.pop(_SLOW_MODULE, None)


def restore(emulated: bool) -> None:
    vars(triton_heuristics).update(grid=_grid, split_scan_grid=_split_scan_grid)
    for name in ("start_graph", "end_graph"):
        vars(triton_heuristics).setdefault(name, lambda *_: None)
    sys.modules.setdefault(_SLOW_MODULE, _library_calls())
    guards = vars(torch._C._dynamo.guards)
    guards.update(_empty_strided_cpu=_allocator("cpu"), _empty_strided_cuda=_allocator("cuda"))
    if emulated:
        vars(torch._C)["_cuda_getCurrentRawStream"] = lambda device=0: 0
        vars(torch.cuda)["_DeviceGuard"] = lambda index: torch.cuda.device(index)
