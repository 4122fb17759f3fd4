"""CUDA's errors, in the words that PyTorch and Triton pass them on with."""

import pytest

from kettlecorn.worker.serve import gpu_error_of

ADVICE = "\nCompile with `TORCH_USE_CUDA_DSA` to enable device-side assertions.\n"


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("CUDA error: out of memory" + ADVICE, "out_of_memory"),
        ("CUDA out of memory. Tried to allocate 2.00 GiB.", "out_of_memory"),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", "out_of_memory"),
        ("CUDA error: invalid configuration argument" + ADVICE, "none"),
        ("CUDA error: device-side assert triggered" + ADVICE, "assertion"),
        ("Triton Error [CUDA]: an illegal memory access was encountered", "illegal_access"),
    ],
)
def test_the_advice_under_an_error_does_not_decide_its_kind(message, kind):
    assert gpu_error_of(message) == kind
