"""Inline PTX, against what its manual says of each instruction."""

import pytest
import torch
import triton
import triton.language as tl

from kettlecorn import cpu


@triton.jit
def apply(a, b, out, TEXT: tl.constexpr, KINDS: tl.constexpr, PACK: tl.constexpr):
    j = tl.arange(0, 64)
    operands = [tl.load(a + j), tl.load(b + j)]
    tl.store(out + j, tl.inline_asm_elementwise(TEXT, KINDS, operands, out.dtype.element_ty, True, PACK))


def draw(dtype):
    return (
        (torch.randn(64) * 3).to(dtype) if dtype.is_floating_point else torch.randint(-(2**31), 2**31, (64,)).to(dtype)
    )


def halves(high, low):
    return torch.stack([low, high], 1).view(torch.int32).flatten()


F32, I32 = torch.float32, torch.int32

# The text, the type of the operands, how many lanes it takes at once, and what it computes.
CASES = [
    ("tanh.approx.f32 $0, $1;", F32, 1, lambda a, b: a.tanh()),
    (
        "{ .reg .f32 t; // a sigmoid\n mul.f32 t, $1, 0fBFB8AA3B; ex2.approx.ftz.f32 t, t;\n"
        "add.f32 t, t, 1.0; /* ; */ rcp.approx.ftz.f32 $0, t; }",
        F32,
        1,
        lambda a, b: a.sigmoid(),
    ),
    (
        "{.reg .pred p; setp.gt.f32 p, $1, $2; selp.f32 $0, $1, -2.5, p; @!p add.f32 $0, $0, $2;}",
        F32,
        1,
        lambda a, b: torch.where(a > b, a, b - 2.5),
    ),
    ("cvt.rna.tf32.f32 $0, $1;", F32, 1, lambda a, b: ((a.view(I32) + 4096) // 8192 * 8192).view(F32)),
    ("cvt.rni.s32.f32 $0, $1;", F32, 1, lambda a, b: a.round().int()),
    ("cvt.rn.bf16x2.f32 $0, $1, $2;", F32, 1, lambda a, b: halves(a.bfloat16(), b.bfloat16())),
    ("fma.rn.f16x2 $0, $1, $2, $1;", torch.float16, 2, lambda a, b: (a.float() * b + a).half()),
    ("{.reg .b16 h<2>; mov.b32 {h0, h1}, $1; mov.b32 $0, {h1, h0};}", I32, 1, lambda a, b: a << 16 | a >> 16 & 0xFFFF),
    ("lop3.b32 $0, $1, 0x000f000f, $2, 0xea;", I32, 1, lambda a, b: a & 0x000F000F | b),
    ("prmt.b32 $0, $1, $2, 0x4BB3;", I32, 1, lambda a, b: b << 24 | a >> 24 & 0xFFFFFF),
    ("shf.l.wrap.b32 $0, $1, $2, 37;", I32, 1, lambda a, b: b << 5 | a >> 27 & 31),
    ("bfe.s32 $0, $1, 4, 8;", I32, 1, lambda a, b: a << 20 >> 24),
    ("mad.hi.s32 $0, $1, $2, -1;", I32, 1, lambda a, b: ((a.long() * b >> 32) - 1).int()),
    ("and.b32 $0, $1, 0x1F1F1F1F; shl.b32 $0, $0, 3;", torch.uint8, 4, lambda a, b: a << 3),
]


@pytest.mark.parametrize(("text", "dtype", "pack", "expected"), CASES, ids=range(len(CASES)))
def test_instructions(text, dtype, pack, expected):
    a, b = draw(dtype), draw(dtype)
    want = expected(a, b)
    out = torch.zeros_like(want)
    apply[(1,)](a, b, out, text, "=r,r,r", pack)
    torch.testing.assert_close(out, want)


def test_several_results_of_another_width():
    @triton.jit
    def kernel(x, out):
        j = tl.arange(0, 8)
        wide, same = tl.inline_asm_elementwise(
            "{.reg .b16 l, h; mov.b32 {l, h}, $3; cvt.f32.f16 $0, l; cvt.f32.f16 $1, h; neg.f16x2 $2, $3;}",
            "=f,=f,=r,r",
            [tl.load(x + j)],
            (tl.float32, tl.float16),
            True,
            2,
        )
        tl.store(out + j, 3 * wide + same)

    x, out = torch.arange(8.0).half(), torch.zeros(8)
    kernel[(1,)](x, out)
    assert torch.equal(out, 2 * x.float())


@pytest.mark.parametrize("name", ["shfl.sync.bfly.b32", "add.rp.f32"])
def test_what_is_unknown_is_unsupported_by_name(name):
    with pytest.raises(cpu.Unsupported) as caught:
        apply[(1,)](*torch.zeros(3, 64), name + " $0, $1, $2;", "=r,r,r", 1)
    assert caught.value.operation == f"tt.elementwise_inline_asm ({name})"
    assert caught.value.line == apply.starting_line_number + 4
