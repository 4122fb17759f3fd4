import torch
import torch.nn as nn
from torch.utils.cpp_extension import load_inline

SOURCE = """
#include <c10/cuda/CUDAStream.h>

__global__ void forward_kernel(const float* x, const float* scale, float* out, long count, long width) {
  const long i = blockIdx.x * 256L + threadIdx.x;
  if (i < count) out[i] = scale[i % width] / (1.0f + expf(-x[i]));
}

// One thread for each column. Every row uses the scale, so its gradient sums over them.
__global__ void backward_kernel(const float* grad, const float* x, const float* scale, float* grad_x,
                                float* grad_scale, long count, long width) {
  const long column = blockIdx.x * 256L + threadIdx.x;
  if (column >= width) return;
  float sum = 0.0f;
  for (long i = column; i < count; i += width) {
    const float gate = 1.0f / (1.0f + expf(-x[i]));
    grad_x[i] = grad[i] * scale[column] * gate * (1.0f - gate);
    sum += grad[i] * gate;
  }
  grad_scale[column] = sum;
}

torch::Tensor forward(torch::Tensor x, torch::Tensor scale) {
  auto out = torch::empty_like(x);
  forward_kernel<<<(x.numel() + 255) / 256, 256, 0, c10::cuda::getCurrentCUDAStream()>>>(
      x.data_ptr<float>(), scale.data_ptr<float>(), out.data_ptr<float>(), x.numel(), x.size(1));
  return out;
}

std::vector<torch::Tensor> backward(torch::Tensor grad, torch::Tensor x, torch::Tensor scale) {
  auto grad_x = torch::empty_like(x);
  auto grad_scale = torch::empty_like(scale);
  backward_kernel<<<(x.size(1) + 255) / 256, 256, 0, c10::cuda::getCurrentCUDAStream()>>>(
      grad.data_ptr<float>(), x.data_ptr<float>(), scale.data_ptr<float>(), grad_x.data_ptr<float>(),
      grad_scale.data_ptr<float>(), x.numel(), x.size(1));
  return {grad_x, grad_scale};
}
"""

extension = load_inline(
    name="scaled_sigmoid",
    cpp_sources=[
        "torch::Tensor forward(torch::Tensor x, torch::Tensor scale);",
        "std::vector<torch::Tensor> backward(torch::Tensor grad, torch::Tensor x, torch::Tensor scale);",
    ],
    cuda_sources=SOURCE,
    functions=["forward", "backward"],
)


class ScaledSigmoid(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, scale):
        ctx.save_for_backward(x, scale)
        return extension.forward(x.contiguous(), scale)

    @staticmethod
    def backward(ctx, grad):
        x, scale = ctx.saved_tensors
        return tuple(extension.backward(grad.contiguous(), x.contiguous(), scale))


class ModelNew(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(features))

    def forward(self, x):
        return ScaledSigmoid.apply(x, self.scale)
