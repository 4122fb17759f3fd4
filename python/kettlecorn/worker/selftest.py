"""Runs one real kernel, for `kettlecorn doctor`."""

import importlib

import torch

from kettlecorn.worker.calls import worker_call
from kettlecorn.worker.tasks import load_module

KERNEL = """
import triton
import triton.language as tl

@triton.jit
def double(source, target, count, BLOCK: tl.constexpr):
    index = tl.arange(0, BLOCK)
    tl.store(target + index, 2 * tl.load(source + index, mask=index < count), mask=index < count)
"""


@worker_call
def run_kernel(gpu: bool) -> None:
    if not gpu:
        importlib.import_module("kettlecorn.cpu").enable()
    source = torch.rand(100, device="cuda" if gpu else "cpu")
    target = torch.empty_like(source)
    load_module(KERNEL, "selftest").double[(1,)](source, target, len(source), BLOCK=128)
    if not torch.equal(target, 2 * source):
        raise ArithmeticError("the kernel ran, and its result is wrong")
