"""The parts of Triton's language that the random kernels leave out."""

import contextvars
import math

import pytest
import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice
from triton.tools.tensor_descriptor import TensorDescriptor

from kettlecorn import cpu


@triton.jit
def cast(x, out, N: tl.constexpr, ROUNDING: tl.constexpr = None):
    i = tl.arange(0, N)
    tl.store(out + i, tl.load(x + i).to(out.dtype.element_ty, fp_downcast_rounding=ROUNDING))


def converted(x, dtype, rounding=None):
    out = torch.empty(len(x), dtype=dtype)
    cast[(1,)](x, out, len(x), rounding)
    return out


def assert_same(found, expected):
    torch.testing.assert_close(found.double(), expected.double(), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float8_e5m2, torch.float8_e4m3fn])
@pytest.mark.parametrize("vectors", [0, -1])
def test_every_narrow_float_and_every_tie_between_two(dtype, vectors, vector_sets, monkeypatch):
    monkeypatch.setenv("KETTLECORN_VECTORS", vector_sets[vectors])
    cast.device_caches.clear()
    every = torch.arange(256**dtype.itemsize).to(torch.int16 if dtype.itemsize == 2 else torch.uint8).view(dtype)
    wide = every.float()
    assert_same(converted(every, torch.float32), wide)
    ties = wide / 2 + wide.roll(1) / 2
    x = torch.cat([wide, ties, ties.nextafter(wide), ties.nextafter(wide.roll(1))])
    limit = torch.finfo(dtype).max if dtype.itemsize == 1 else math.inf  # the GPU saturates 8-bit floats
    assert_same(converted(x, dtype), x.clamp(-limit, limit).to(dtype))


def test_rounding_towards_zero_and_only_once():
    x = torch.tensor([1.9999, -1.9999, 1e9, math.inf])
    assert converted(x, torch.float16, "rtz").tolist() == [2 - 2**-10, 2**-10 - 2, 65504, math.inf]
    assert converted(x[:2], torch.bfloat16, "rtz").tolist() == [2 - 2**-7, 2**-7 - 2]
    assert converted(torch.tensor([1 + 2**-11 + 2**-40], dtype=torch.float64), torch.float16) == 1 + 2**-10


def test_floats_saturate_on_their_way_to_integers():
    x = torch.tensor([-1.9, 3e9, -math.inf, math.nan])
    assert converted(x, torch.int32).tolist() == [-1, 2**31 - 1, -(2**31), 0]
    assert converted(x, torch.int16).tolist() == [-1, 2**15 - 1, -(2**15), 0]
    assert converted(x, torch.int64).tolist() == [-1, 3 * 10**9, -(2**63), -(2**63)]


def test_undefined_results_are_those_seen_on_an_h100():
    @triton.jit
    def kernel(x, out, zero, large, divisor):
        tl.store(out + tl.arange(0, 16), tl.histogram(tl.load(x + tl.arange(0, 8)), 16))
        tl.store(out + 16, 100 // zero)
        tl.store(out + 17, 100 % zero)
        tl.store(out + 18, large % divisor)

    out = torch.empty(19, dtype=torch.int64)
    kernel[(1,)](torch.tensor([1, 16, 17, -1, -2, 31, 32, 100], dtype=torch.int32), out, 0, 1e20, 3e9)
    assert out.tolist() == [1, 1, 0, 0, 1, *[0] * 11, -1, -1, -43912265728]


@pytest.mark.filterwarnings("ignore:the use of fp8e4b15")
def test_tritons_own_eight_bit_float():
    codes, back = torch.empty(4, dtype=torch.int8), torch.empty(4)
    cast[(1,)](torch.tensor([1.0, -0.3, 1.07, 9.0]), triton.reinterpret(codes, tl.float8e4b15), 4)
    cast[(1,)](triton.reinterpret(codes, tl.float8e4b15), back, 4)
    assert back.tolist() == [1.0, -0.3125, 1.125, 1.75]


SPECIAL = {
    "erfinv": torch.erfinv,
    "erfcx": torch.special.erfcx,
    "erfcinv": lambda x: torch.erfinv(1 - x),
    "normcdfinv": torch.special.ndtri,
    "normcdf": torch.special.ndtr,
    "cyl_bessel_i0": torch.special.i0,
    "cyl_bessel_i1": torch.special.i1,
    "lgamma": torch.lgamma,
    "cospi": lambda x: torch.cos(math.pi * x),
    "expm1": torch.expm1,
    "log1p": torch.log1p,
    "atanh": torch.atanh,
    "nearbyint": torch.round,
    "signbit": torch.signbit,
}


@pytest.mark.parametrize("name", SPECIAL)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_libdevice(name, dtype):
    @triton.jit
    def kernel(x, out, NAME: tl.constexpr):
        tl.store(out + tl.arange(0, 256), getattr(libdevice, NAME)(tl.load(x + tl.arange(0, 256))))

    x = torch.cat([torch.linspace(-0.999, 0.999, 192), torch.linspace(-3.1, 30.2, 64)]).to(dtype)
    out = torch.empty_like(x)
    kernel[(1,)](x, out, name)
    tolerance = 1e-6 if dtype == torch.float32 else 1e-11
    expected = SPECIAL[name](x.double()).to(dtype)
    torch.testing.assert_close(out, expected, rtol=tolerance, atol=tolerance, equal_nan=True)


def test_directed_rounding():
    @triton.jit
    def kernel(out, a, b):
        tl.store(out, libdevice.add_ru(a, b))
        tl.store(out + 1, libdevice.add_rd(a, b))
        tl.store(out + 2, libdevice.float2int_ru(b))
        tl.store(out + 3, a + b)

    out = torch.empty(4)
    kernel[(1,)](out, 1.0, 1e-10)
    assert out.tolist() == [1 + 2**-23, 1, 1, 1]


@pytest.mark.skipif(triton.__version__.startswith("3.9"), reason="Triton has removed block pointers")
def test_block_pointers_and_descriptors():
    @triton.jit
    def kernel(x, from_host, out, rows, columns):
        block = tl.make_block_ptr(x, (rows, columns), (columns, 1), (0, 0), (8, 16), (1, 0))
        target = tl.make_tensor_descriptor(out, [rows, columns], [columns, 1], [8, 16])
        for row in range(0, rows, 8):
            tile = tl.load(block, boundary_check=(0, 1), padding_option="zero")
            target.store([row, 0], tile + tl.sum(from_host.load([row, 0])))
            block = tl.advance(block, (8, 0))

    x, out = torch.randn(13, 12), torch.empty(13, 12)

    def launch(allocator):
        if allocator:
            triton.set_allocator(allocator)
        kernel[(1,)](x, TensorDescriptor.from_tensor(x, [8, 16]), out, 13, 12)

    with pytest.raises(RuntimeError, match="set_allocator"):
        launch(None)
    contextvars.copy_context().run(launch, lambda size, alignment, stream: torch.empty(size, dtype=torch.int8))
    torch.testing.assert_close(out, torch.cat([x[:8] + x[:8].sum(), x[8:] + x[8:].sum()]))


@triton.jit
def compose(a1, b1, a2, b2):
    return a1 * a2, b1 * a2 + b2


@pytest.mark.parametrize("reverse", [False, True])
def test_a_scan_whose_order_matters(reverse):
    @triton.jit
    def kernel(a, b, out, REVERSE: tl.constexpr):
        i = tl.arange(0, 32)[:, None] * 4 + tl.arange(0, 4)
        tl.store(out + i, tl.associative_scan((tl.load(a + i), tl.load(b + i)), 0, compose, REVERSE)[1])

    a, b, out, expected = torch.rand(4, 32, 4)
    kernel[(1,)](a, b, out, reverse)
    state = 0
    for step in reversed(range(32)) if reverse else range(32):
        expected[step] = state = state * a[step] + b[step]
    torch.testing.assert_close(out, expected)


@triton.jit
def divisor(a, b):
    while b != 0:
        a, b = b, a % b
    return a


def test_a_map_with_a_loop_runs_lane_by_lane():
    @triton.jit
    def kernel(x, out):
        values = tl.load(x + tl.arange(0, 4))
        tl.store(out + tl.arange(0, 4), tl.map_elementwise(divisor, values, tl.full((4,), 20, tl.int64)))

    out = torch.empty(4, dtype=torch.int64)
    kernel[(1,)](torch.tensor([12, 18, 30, 60]), out)
    assert out.tolist() == [4, 2, 10, 20]


@triton.jit(noinline=True)
def store_unless_negative(out, value):
    if value < 0:
        return 0
    tl.store(out, value)
    return 1


def test_calls_early_returns_and_a_grid_of_three_axes():
    @triton.jit
    def kernel(out, count):
        x, y, z = tl.program_id(0), tl.program_id(1), tl.program_id(2)
        at = (z * tl.num_programs(1) + y) * tl.num_programs(0) + x
        if at == 23:
            return
        tl.atomic_add(count, store_unless_negative(out + at, at - 2))

    out, count = torch.full((24,), -9), torch.zeros(1, dtype=torch.int32)
    kernel[(2, 3, 4)](out, count)
    assert out.tolist() == [-9, -9, *range(21), -9] and count == 21


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.int32])
@pytest.mark.parametrize("reduction", ["sum", "amax", "amin"])
def test_atomics_on_shared_addresses(dtype, reduction):
    @triton.jit
    def kernel(x, bins, out, REDUCTION: tl.constexpr):
        i = tl.program_id(0) * 16 + tl.arange(0, 16)
        targets, values = out + tl.load(bins + i), tl.load(x + i)
        if REDUCTION == "sum":
            tl.atomic_add(targets, values, mask=i < 60)
            tl.atomic_add(out + 8 + tl.arange(0, 16), values)
        elif REDUCTION == "amax":
            tl.atomic_max(targets, values, mask=i < 60)
        else:
            tl.atomic_min(targets, values, mask=i < 60)

    x, bins, out = torch.randint(-9, 9, (64,)).to(dtype), torch.randint(8, (64,)), torch.zeros(24, dtype=dtype)
    expected = out.scatter_reduce(0, bins[:60], x[:60], reduction)
    if reduction == "sum":
        expected[8:] = x.view(4, 16).sum(0)
    elif dtype.itemsize == 2:
        with pytest.raises(triton.CompilationError):
            kernel[(4,)](x, bins, out, reduction)
        return
    kernel[(4,)](x, bins, out, reduction)
    assert torch.equal(out, expected)


def test_random_numbers_are_philox():
    @triton.jit
    def kernel(out):
        tl.store(out + tl.arange(0, 2), tl.randint(0, tl.arange(0, 2) * 0))

    out = torch.empty(2, dtype=torch.uint32)
    kernel[(1,)](out)
    assert out.tolist() == [0x6627E8D5] * 2  # Philox 4x32-10 for a zero key and counter


@pytest.mark.parametrize("dtype", [torch.int8, torch.float8_e4m3fn, torch.bfloat16, torch.float64])
def test_batched_products(dtype):
    @triton.jit
    def kernel(a, b, out):
        i = tl.arange(0, 2048).reshape(2, 32, 32)
        tl.store(out + i, tl.dot(tl.load(a + i), tl.load(b + i)))

    (a, b), out = torch.randint(-8, 8, (2, 2, 32, 32)), torch.empty(2, 32, 32, dtype=torch.int64)
    kernel[(1,)](a.to(dtype), b.to(dtype), out)
    assert torch.equal(out, a @ b)


def test_a_scaled_product_of_four_bit_floats():
    @triton.jit
    def kernel(a, scales, b, out):
        left = tl.load(a + tl.arange(0, 512).reshape(16, 32))
        right = tl.load(b + tl.arange(0, 1024).reshape(64, 16))
        scale = tl.load(scales + tl.arange(0, 32).reshape(16, 2))
        tl.store(out + tl.arange(0, 256).reshape(16, 16), tl.dot_scaled(left, scale, "e2m1", right, None, "bf16"))

    codes, scales, b = torch.randint(16, (16, 64)), torch.randint(125, 130, (16, 2)), torch.randint(-4, 4, (64, 16))
    out = torch.empty(16, 16)
    kernel[(1,)]((codes[:, ::2] + 16 * codes[:, 1::2]).byte(), scales.byte(), b.bfloat16(), out)
    values = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])[codes % 8] * (1 - codes // 8 * 2)
    assert torch.equal(out, values * 2.0 ** (scales.repeat_interleave(32, 1) - 127) @ b.float())


def test_printing(capfd):
    @triton.jit
    def kernel(x):
        tl.device_print("x", tl.load(x + tl.arange(0, 2)))
        tl.device_print("id", tl.program_id(0) - 1, hex=True)

    kernel[(1,)](torch.tensor([1.5, -2.0], dtype=torch.float16))
    assert capfd.readouterr().out.splitlines() == [
        "pid (0, 0, 0) idx (0) x: 1.500000",
        "pid (0, 0, 0) idx (1) x: -2.000000",
        "pid (0, 0, 0) idx () id: 0xffffffff",
    ]


def test_an_unknown_instruction_set_is_named(monkeypatch):
    monkeypatch.setenv("KETTLECORN_VECTORS", "neon")
    with pytest.raises(ValueError, match="'neon', but this processor offers: portable"):
        converted(torch.zeros(512), torch.int8)


def test_a_function_outside_libdevice_is_unsupported():
    @tl.core.extern
    def foreign(x, _semantic=None):
        table = {(tl.float32,): ("my_function", tl.float32)}
        return tl.core.extern_elementwise("", "", [x], table, is_pure=True, _semantic=_semantic)

    @triton.jit
    def kernel(x):
        tl.store(x, foreign(tl.load(x)))

    with pytest.raises(cpu.Unsupported, match="my_function"):
        kernel[(1,)](torch.zeros(1))


@triton.jit
def copy_block(x, out, first, second, third, A: tl.constexpr, B: tl.constexpr, C: tl.constexpr):
    a, b, c = tl.arange(0, A)[:, None, None], tl.arange(0, B)[None, :, None], tl.arange(0, C)[None, None, :]
    tl.store(out + (a * B + b) * C + c, tl.load(x + a * first + b * second + c * third))


@pytest.mark.parametrize("dtype", [torch.int8, torch.float16, torch.float32, torch.int64])
def test_a_block_is_loaded_whichever_axis_is_contiguous(dtype, vector_sets, monkeypatch):
    for vectors in vector_sets:
        monkeypatch.setenv("KETTLECORN_VECTORS", vectors)
        copy_block.device_caches.clear()
        for order in ((0, 2, 1), (2, 0, 1)):
            x = torch.randint(100, (2, 67, 35)).to(dtype)[:, :64, :32].permute(order)
            out = torch.empty(x.shape, dtype=dtype)
            copy_block[(1,)](x, out, *x.stride(), *x.shape)
            assert torch.equal(out, x)
