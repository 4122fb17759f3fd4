import pytest
import torch
import triton
import triton.language as tl

from kettlecorn.private_triton import frontend


def kernel(source, unused, target, count, step, scale, BLOCK: tl.constexpr):
    index = tl.arange(0, BLOCK)
    tl.store(target + index, tl.load(source + index * step, mask=index < count, other=0.0) * scale)


@pytest.mark.usefixtures("executor")
def test_launches_that_differ_in_alignment_share_one_lowering_with_the_same_ir(monkeypatch):
    lower, lowered = frontend.lower, []
    monkeypatch.setattr(frontend, "lower", lambda *arguments: lowered.append(1) or lower(*arguments))
    jitted, source, target = triton.jit(kernel), torch.ones(64), torch.ones(16)
    launches = [(source, 16, 2, 16), (source, 7, 2, 16), (source[1:], 16, 2, 16), (source, 7, 1, 16), (source, 7, 2, 8)]
    texts = set()
    for tensor, count, step, block in launches:
        compiled = jitted[(1,)](tensor, None, target, count, step, 0.5, BLOCK=block)
        assert compiled.asm["ttir"] == lower(compiled.src, compiled.options)[1]
        texts.add(compiled.asm["ttir"])
    assert (len(texts), len(lowered)) == (5, 3)
