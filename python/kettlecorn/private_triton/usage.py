"""The registers, spills and shared memory that the compiler gives a kernel."""

import functools
import re
import subprocess
import tempfile
from dataclasses import dataclass
from typing import Any

import triton

from kettlecorn.private_triton import frontend
from kettlecorn.private_triton.backend import ExecutorKernel
from kettlecorn.target import GPU


@dataclass
class KernelResources:
    """src/judge/counts.hpp describes the fields."""

    threads: int
    registers: int
    spilled_bytes: int
    shared_memory: int


@functools.cache
def resources_of(compiled: Any) -> KernelResources:
    """One of the executor's is compiled for the target first."""
    if isinstance(compiled, ExecutorKernel):
        cubin, metadata = frontend.compile_until("cubin", compiled.src, compiled.options)
        shared = metadata["shared"]
    else:
        cubin, shared = compiled.asm["cubin"], compiled.metadata.shared
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name]
        used = dict(re.findall(r"\b([A-Z]+):(\d+)", subprocess.check_output(command, text=True)))
    return KernelResources(compiled.metadata.num_warps * GPU.warp_size, int(used["REG"]), int(used["STACK"]), shared)
