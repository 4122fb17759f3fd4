"""The executor can say which store last wrote an element."""

import linecache

import torch
import triton
import triton.language as tl

from kettlecorn.executor import shadows
from kettlecorn.private_triton import backend


@triton.jit
def fill(out):
    i = tl.arange(0, 8)
    tl.store(out + i, 1.0, mask=i < 6)
    tl.store(out + (i * 5) % 8, 2.0, mask=i == 1)


@triton.jit
def bump(out):
    tl.atomic_add(out + 1, 3.0)


def writer(tensor, index):
    chosen = [store for store in shadows.logged_stores(tensor, index) if store["chosen"]]
    return "".join(linecache.getline(store["file"], store["line"]) for store in chosen)


def test_the_last_store_of_each_element_over_launches_and_views():
    out = torch.zeros(2, 4)
    with backend.changed_settings(records_stores=True):
        fill[(1,)](out)
        bump[(1,)](out)
    assert [store["kernel"] for store in shadows.logged_stores(out, None)] == ["fill", "fill", "bump"]
    assert "1.0" in writer(out, 0) and "3.0" in writer(out, 1) and "2.0" in writer(out, 5)
    assert writer(out, 6) == ""
    assert "2.0" in writer(out.T, 3)
    assert shadows.logged_stores(out.mul_(2), 0) == []
