import torch
import torch.nn as nn
from torch.utils.cpp_extension import load_inline

SOURCE = """
#include <c10/cuda/CUDAStream.h>

// One warp for each row.
__global__ void score_kernel(const float* x, const float* weight, const float* bias, float* out, long width) {
  const float* row = x + blockIdx.x * width;
  float sum = 0.0f;
  for (long i = threadIdx.x; i < width; i += 32) sum += fmaxf(row[i], 0.0f) * weight[i];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(0xffffffff, sum, step);
  if (threadIdx.x == 0) out[blockIdx.x] = sum + bias[0];
}

torch::Tensor score(torch::Tensor x, torch::Tensor weight, torch::Tensor bias) {
  auto out = torch::empty({x.size(0), 1}, x.options());
  score_kernel<<<x.size(0), 32, 0, c10::cuda::getCurrentCUDAStream()>>>(
      x.data_ptr<float>(), weight.data_ptr<float>(), bias.data_ptr<float>(), out.data_ptr<float>(), x.size(1));
  return out;
}
"""

extension = load_inline(
    name="score",
    cpp_sources="torch::Tensor score(torch::Tensor x, torch::Tensor weight, torch::Tensor bias);",
    cuda_sources=SOURCE,
    functions=["score"],
)


class ModelNew(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.score = nn.Linear(features, 1)  # holds the weights, and is never called

    def forward(self, x):
        return extension.score(x.contiguous(), self.score.weight, self.score.bias)
