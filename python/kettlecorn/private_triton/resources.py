"""Whether a kernel can launch on the H100. It is compiled for one only where a bound from its IR leaves a doubt."""

import contextlib
import io
import math
import re
from collections.abc import Sequence
from typing import Any

from triton._C.libtriton import ir, nvidia, passes
from triton.backends.nvidia.compiler import get_ptx_version_from_options
from triton.runtime.errors import OutOfResources

from kettlecorn.private_triton import frontend
from kettlecorn.target import GPU

_MAX_CLUSTER = 16
_BARRIERS_AND_ALIGNMENT = 8192
_VECTOR_BYTES = 128  # the most that one thread holds of a row, in any layout

_TENSOR = re.compile(r"tensor<((?:\d+x)+)(!tt\.ptr<)?[a-z]+(\d+)")
_STAGES = re.compile(r"tt\.num_stages = (\d+)")


def _tensors(line: str) -> list[tuple[list[int], int]]:
    """The shape and the bytes of each tensor type on a line of IR. Pointers stand for what they point to."""
    found = [([int(size) for size in sizes[:-1].split("x")], int(bits)) for sizes, _, bits in _TENSOR.findall(line)]
    return [(shape, math.prod(shape) * max(bits // 8, 1)) for shape, bits in found]


def shared_memory_bound(text: str, options: Any, has_descriptors: bool) -> int:
    """At least the shared memory that Triton gives the kernel whose IR is `text`.

    Triton keeps there the operands of products, a copy for each stage of what a pipelined loop loads, and the blocks
    that descriptors move. One more tensor at a time passes through, to change its layout or to be reduced or gathered.
    """
    stages = [int(count) for count in _STAGES.findall(text)]
    pipelines = "scf.for" in text and (bool(stages) or has_descriptors or "tt.dot" in text)
    copies = max(options.num_stages, *stages, 1) if pipelines else int(has_descriptors)
    kept = passing = 0
    for line in text.splitlines():
        tensors = _tensors(line)
        sizes = [size for _, size in tensors]
        if " tt.dot" in line:
            # A product of higher precision is several products, of parts of the operands.
            kept += sum(sizes[:-1]) * (3 if re.search(r"inputPrecision = \w+x\d", line) else 1)
        elif " tt.load " in line or (has_descriptors and re.search(r" tt\.(store|atomic_rmw) ", line)):
            kept += copies * max(sizes, default=0)
        for shape, size in tensors:
            in_pieces = len(shape) == 1 and not re.search(r"tt\.(gather|histogram|cat)\b", line)
            passing = max(passing, min(size, options.num_warps * 32 * _VECTOR_BYTES) if in_pieces else size)
    return kept + passing + _BARRIERS_AND_ALIGNMENT


def shared_memory(source: Any, options: Any) -> int:
    """Compiles until the shared memory is laid out, which comes before the slow work of LLVM."""
    module, _ = frontend.compile_until("ttgir", source, options)
    capability = frontend.TARGET.arch
    manager = ir.pass_manager(module.context)
    passes.ttgpuir.add_combine_tensor_select_and_if(manager)
    passes.convert.add_scf_to_cf(manager)
    ptx_version = get_ptx_version_from_options(options, capability)
    nvidia.passes.ttgpuir.add_allocate_shared_memory_nv(manager, capability, ptx_version)
    manager.run(module, "allocate")
    return int(module.get_int_attr("ttg.shared"))


def _may_lack_registers(text: str, options: Any) -> bool:
    """Registers spill to memory, except the accumulator of one tensor-core instruction: half a row, of 256 at most."""
    threads = options.num_warps * GPU.warp_size
    available = min(options.maxnreg or 255, GPU.registers_per_multiprocessor // threads)
    results = [_tensors(line)[-1][0] for line in text.splitlines() if " tt.dot" in line]
    shares = [min(shape[-1] // 2, 128, math.prod(shape) // threads) for shape in results]
    return any(share + 32 > available for share in shares)  # the instruction needs some beside them


def _require(needed: int, limit: int, name: str) -> None:
    if needed > limit:
        raise OutOfResources(needed, limit, name)


class Resources:
    def __init__(self, source: Any, options: Any, text: str, operations: set[str]) -> None:
        self._source, self._options, self._text = source, options, text
        self._has_descriptors = any(name.startswith("tt.descriptor_") for name in operations)
        self._shared: dict[bool, int] = {}

    def _shared_or_more(self, always_compile: bool) -> int:
        """The shared memory, or a bound on it that fits."""
        source, options = self._source, self._options
        bound = shared_memory_bound(self._text, options, self._has_descriptors)
        shared = shared_memory(source, options) if bound > GPU.shared_memory_per_block else bound
        if shared > GPU.shared_memory_per_block:
            return shared
        if _may_lack_registers(self._text, options):
            with contextlib.redirect_stdout(io.StringIO()):  # Triton prints all of the PTX that ptxas refuses
                return int(frontend.compile_until("cubin", source, options)[1]["shared"])
        return int(frontend.compile_until("llir", source, options)[1]["shared"]) if always_compile else shared

    def check(self, always_compile: bool) -> None:
        """Raises what Triton would raise on the GPU."""
        _require(self._options.num_warps * GPU.warp_size, GPU.threads_per_block, "threads")
        _require(self._options.num_ctas, _MAX_CLUSTER, "blocks in a cluster")
        if always_compile not in self._shared:
            self._shared[always_compile] = self._shared_or_more(always_compile)
        _require(self._shared[always_compile], GPU.shared_memory_per_block, "shared memory")


def check_grid(grid: Sequence[int], options: Any) -> None:
    """The programs of a cooperative launch must all be resident at once. The executor checks each axis of a grid."""
    if options.launch_cooperative_grid:
        each = min(GPU.blocks_per_multiprocessor, GPU.threads_per_multiprocessor // (options.num_warps * GPU.warp_size))
        _require(math.prod(grid) * options.num_ctas, each * GPU.multiprocessors, "programs in a cooperative launch")
