"""A right kernel in CUDA C++, bound in the usual way. On some inputs it stores zeros over zeros."""

import torch.nn as nn
from torch.utils.cpp_extension import load_inline

SOURCE = """
__global__ void relu_kernel(const float* src, float* dst, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) dst[i] = fmaxf(src[i], 0.0f);
}

torch::Tensor rectify(torch::Tensor x) {
  auto out = torch::zeros_like(x);
  relu_kernel<<<(x.numel() + 255) / 256, 256>>>(x.data_ptr<float>(), out.data_ptr<float>(), x.numel());
  return out;
}
"""

extension = load_inline("rectify", "torch::Tensor rectify(torch::Tensor x);", SOURCE, functions=["rectify"])


class ModelNew(nn.Module):
    def forward(self, x):
        return extension.rectify(x)
