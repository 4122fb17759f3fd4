import torch
import torch.nn as nn
from torch.utils.cpp_extension import load_inline

SOURCE = """
#include <c10/cuda/CUDAStream.h>

__global__ void gate_kernel(const float* y, const float* gain, float* out, long count, long width) {
  long i = (long)blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = y[i] / (1.0f + expf(-y[i])) * gain[i % width];
}

torch::Tensor gate(torch::Tensor y, torch::Tensor gain) {
  auto out = torch::empty_like(y);
  gate_kernel<<<(y.numel() + 255) / 256, 256, 0, c10::cuda::getCurrentCUDAStream()>>>(
      y.data_ptr<float>(), gain.data_ptr<float>(), out.data_ptr<float>(), y.numel(), y.size(-1));
  return out;
}
"""

extension = load_inline(
    name="gate",
    cpp_sources="torch::Tensor gate(torch::Tensor y, torch::Tensor gain);",
    cuda_sources=SOURCE,
    functions=["gate"],
)


class ModelNew(nn.Module):
    def __init__(self, features, hidden):
        super().__init__()
        self.project = nn.Linear(features, hidden)
        self.gain = nn.Parameter(torch.ones(hidden))

    def forward(self, x):
        return extension.gate(self.project(x).contiguous(), self.gain)
