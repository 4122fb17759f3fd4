"""Its C++ hands the work to cuBLAS."""

import ctypes

import torch
import torch.nn as nn
from torch.utils.cpp_extension import load_inline

SOURCE = """
#include <cublas_v2.h>

extern "C" void multiply(const float* a, const float* b, float* c, int m, int n, int k) {
  static cublasHandle_t handle = nullptr;
  if (!handle) cublasCreate(&handle);
  const float one = 1, zero = 0;
  cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &one, b, n, a, k, &zero, c, n);
}
"""

path = load_inline("blas", "", SOURCE, extra_ldflags=["-lcublas"], is_python_module=False, no_implicit_headers=True)
library = ctypes.CDLL(path)


class ModelNew(nn.Module):
    def forward(self, a, b):
        c = torch.empty((len(a), b.shape[1]), device=a.device)
        library.multiply(*(ctypes.c_void_p(t.data_ptr()) for t in (a, b, c)), *c.shape, len(b))
        return c
