"""Triton templates for matrix products and convolutions, into which Inductor fuses what follows them.

Every load is masked, so the text is right for any block sizes and they can be chosen after code generation. Each
kernel's `config_args` tell the chooser the product's `M`, `N` and `K`, and what each axis of the grid covers.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch._inductor import ir
from torch._inductor.codegen.triton import TritonScheduling, texpr
from torch._inductor.codegen.wrapper import pexpr
from torch._inductor.select_algorithm import PartialRender, SymbolicGridFn, TritonTemplateKernel
from torch._inductor.utils import Placeholder, sympy_product
from torch._inductor.virtualized import V

from kettlecorn.target import GPU

FLOAT32_PRODUCTS = ContextVar("FLOAT32_PRODUCTS", default="tf32")  # their `input_precision`

_FIRST_BLOCKS = {"BLOCK_M": 32, "BLOCK_N": 32, "BLOCK_K": 32}
_SMALLEST_BLOCK = 16


@dataclass(frozen=True)
class Convolution:
    """The settings of `aten.convolution`, with one entry for each spatial dimension."""

    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    transposed: bool
    groups: int


@dataclass(frozen=True)
class _Product:
    """An M x K by K x N product, and the grid's axes as (extent, name of the block that divides it)."""

    m: Any
    n: Any
    k: Any
    axes: Sequence[tuple[Any, str | None]]


def _sum(*terms: tuple[str, Any]) -> str:
    """The text of a sum of names times factors, without factors of one or terms of zero."""
    factors = [(name, str(factor)) for name, factor in terms if str(factor) != "0"]
    texts = [name if f == "1" else f"{name} * {f}" if f.isalnum() else f"{name} * ({f})" for name, f in factors]
    return " + ".join(texts) or f"{terms[0][0]} * 0"


class _Writer:
    """Writes one kernel's body."""

    def __init__(self, kernel: Any, product: _Product, wide: bool) -> None:
        self.kernel = kernel
        self._product = product
        self._cast = ".to(tl.int64)" if wide else ""

    def number(self, value: Any) -> str:
        text = str(texpr(self.kernel.rename_indexing(sympy.sympify(value))))
        return text if text.isalnum() else f"({text})"

    def program(self, axis: int) -> str:
        return f"tl.program_id({axis}){self._cast}"

    def start(self, *operands: str) -> list[str]:
        axis = {block: i for i, (_, block) in enumerate(self._product.axes)}
        return [
            self.kernel.def_kernel(*operands),
            f"M = {self.number(self._product.m)}",
            f"N = {self.number(self._product.n)}",
            f"K = {self.number(self._product.k)}",
            f"rows = {self.program(axis['BLOCK_M'])} * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]",
            f"cols = {self.program(axis['BLOCK_N'])} * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]",
        ]

    def digits(self, value: str, names: Sequence[str], sizes: Sequence[Any]) -> list[str]:
        """Splits a flat index into one for each size."""
        lines = []
        for i, name in enumerate(names):
            below = sympy_product(sizes[i + 1 :])
            quotient = value if below == 1 else f"{value} // {self.number(below)}"
            lines.append(f"{name} = {quotient}" + (f" % {self.number(sizes[i])}" if i else ""))
        return lines

    def loop(self, body: Sequence[str], left: str, right: str) -> list[str]:
        is_float32 = self.kernel.output_node.get_dtype() == torch.float32
        precision = f', input_precision="{FLOAT32_PRODUCTS.get()}"' if is_float32 else ""
        steps = [f"ks = k + tl.arange(0, BLOCK_K){self._cast}", *body, f"acc = tl.dot({left}, {right}, acc{precision})"]
        return [
            "acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)",
            "for k in range(0, K, BLOCK_K):",
            *(f"    {step}" for step in steps),
        ]

    def store(self, *indices: str) -> list[str]:
        suffix = self.kernel.store_output(indices, "acc", "mask", val_shape=("BLOCK_M", "BLOCK_N"))
        return ["mask = (rows < M) & (cols < N)", suffix]


def _template(operands: Sequence[Any], sizes: Sequence[Any], product: _Product, write: Callable[..., list[str]]) -> Any:
    inputs = tuple(ir.ExternKernel.realize_input(operand) for operand in operands)
    for node in inputs:
        ir.as_storage_and_layout(node, freeze=True)
    layout = ir.FixedLayout(inputs[0].get_device_or_error(), inputs[0].get_dtype(), list(sizes))
    buffers = [*inputs, ir.Buffer(name="output", layout=layout)]
    wide = not TritonScheduling.can_use_32bit_indexing(sympy_product(sizes), buffers)
    for extent, block in product.axes[1:]:
        if sympy.sympify(extent).free_symbols:  # src/inductor checks the extents that are known.
            V.graph.sizevars.check_leq(extent, GPU.max_grid[1] * (_SMALLEST_BLOCK if block else 1))
    hints = V.graph.sizevars.optimization_hints([product.m, product.n, product.k])
    axes = [(pexpr(sympy.sympify(extent)), block) for extent, block in product.axes]

    def grid(meta: dict[str, Any], *, cdiv: Callable[..., Any]) -> tuple[Any, ...]:
        counts = [cdiv(extent, meta[block]) if block else extent for extent, block in product.axes]
        return (*counts, 1)[:3]

    def make_kernel_render(output: Any, hint_override: int | None = None) -> tuple[Any, Callable[[], Any]]:
        kernel = TritonTemplateKernel(
            kernel_name=str(Placeholder.KERNEL_NAME),
            input_nodes=inputs,
            output_node=output,
            defines="".join(f"{name}: tl.constexpr = {size}\n" for name, size in _FIRST_BLOCKS.items()),
            num_stages=2,
            num_warps=4,
            grid_fn=SymbolicGridFn(grid),
            meta={**_FIRST_BLOCKS, **dict(zip("MNK", hints, strict=True)), "axes": axes},
            call_sizes=[],
        )

        def render() -> Any:
            return PartialRender("\n    ".join(write(_Writer(kernel, product, wide))) + "\n", kernel.render_hooks)

        return kernel, render

    return ir.TensorBox.create(ir.TritonTemplateBuffer(layout, inputs, make_kernel_render))


def tiled_matmul(a: Any, b: Any) -> Any:
    """`a @ b` for two matrices, or two batches of them."""
    *batch, m, k = a.get_size()
    n = b.get_size()[-1]
    batched = ["batch"] * len(batch)

    def write(out: _Writer) -> list[str]:
        lines = out.start("A", "B") + [f"batch = {out.program(0)}" for _ in batch]
        a_offset = _sum(*((x, out.kernel.stride("A", i)) for i, x in enumerate([*batched, "rows", "ks[None, :]"])))
        b_offset = _sum(*((x, out.kernel.stride("B", i)) for i, x in enumerate([*batched, "ks[:, None]", "cols"])))
        loads = [
            f"a = tl.load(A + ({a_offset}), mask=(rows < M) & (ks[None, :] < K), other=0.0)",
            f"b = tl.load(B + ({b_offset}), mask=(ks[:, None] < K) & (cols < N), other=0.0)",
        ]
        return lines + out.loop(loads, "a", "b") + out.store(*batched, "rows", "cols")

    # Only the grid's first axis may exceed 65,535 programs, so the batch goes there.
    axes = [*((size, None) for size in batch), (m, "BLOCK_M"), (n, "BLOCK_N")]
    return _template((a, b), [*batch, m, n], _Product(m, n, k, axes), write)


def _input_position(conv: Convolution, dim: int, axis: str, size: str) -> tuple[list[str], list[str]]:
    """The lines that compute `in_<axis>`, and the conditions under which it names an element."""
    stride, padding, name = conv.stride[dim], conv.padding[dim], f"in_{axis}"
    tap = _sum((f"tap_{axis}[None, :]", conv.dilation[dim]))
    inside = [f"({name} >= 0) & ({name} < {size})"]
    if not conv.transposed:
        line = f"{name} = {_sum((f'out_{axis}', stride))} + {tap}"
        return ([f"{line} - {padding}"], inside) if padding else ([line], [])
    shifted = f"out_{axis} + {padding} - {tap}" if padding else f"out_{axis} - {tap}"
    if stride == 1:
        return [f"{name} = {shifted}"], inside
    lines = [f"spread_{axis} = {shifted}", f"{name} = spread_{axis} // {stride}"]
    return lines, [f"(spread_{axis} % {stride} == 0)", *inside]


def tiled_convolution(x: Any, weight: Any, sizes: Sequence[Any], conv: Convolution) -> Any:
    """A convolution as a product: rows are output pixels, columns are a group's filters, and K runs over one filter."""
    batch, channels, *extents = x.get_size()
    taps = weight.get_size()[2:]
    axes = "dhw"[-len(taps) :]
    channels, filters = channels // conv.groups, sizes[1] // conv.groups
    grouped = conv.groups > 1

    def write(out: _Writer) -> list[str]:
        lines = out.start("X", "W")
        lines += out.digits("rows", ["image", *(f"out_{axis}" for axis in axes)], [batch, *sizes[2:]])
        out_c, in_c = "cols", "channel"
        body = out.digits("ks", ["channel", *(f"tap_{axis}" for axis in axes)], [channels, *taps])
        if grouped:
            out_c, in_c = "out_c", "in_c"
            lines += [f"group = {out.program(2)}", f"out_c = {_sum(('group', filters))} + cols"]
            body += [f"in_c = {_sum(('group', channels))} + channel"]
        conditions = ["(rows < M) & (ks[None, :] < K)"]
        for dim, axis in enumerate(axes):
            position, inside = _input_position(conv, dim, axis, out.number(extents[dim]))
            body += position
            conditions += inside
        x_index = ["image", f"{in_c}[None, :]", *(f"in_{axis}" for axis in axes)]
        w_index = [f"{in_c}[:, None]", "cols"] if conv.transposed else [out_c, "channel[:, None]"]
        w_index += [f"tap_{axis}[:, None]" for axis in axes]
        x_offset = _sum(*((name, out.kernel.stride("X", i)) for i, name in enumerate(x_index)))
        w_offset = _sum(*((name, out.kernel.stride("W", i)) for i, name in enumerate(w_index)))
        body += [
            f"inside = {' & '.join(conditions)}",
            f"x = tl.load(X + ({x_offset}), mask=inside, other=0.0)",
            f"w = tl.load(W + ({w_offset}), mask=(ks[:, None] < K) & (cols < N), other=0.0)",
        ]
        return lines + out.loop(body, "x", "w") + out.store("image", out_c, *(f"out_{axis}" for axis in axes))

    pixels = sympy_product([batch, *sizes[2:]])
    grid = [(pixels, "BLOCK_M"), (filters, "BLOCK_N"), *([(conv.groups, None)] if grouped else [])]
    return _template((x, weight), sizes, _Product(pixels, filters, channels * sympy_product(taps), grid), write)
