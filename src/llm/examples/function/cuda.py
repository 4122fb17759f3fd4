from torch.utils.cpp_extension import load_inline

SOURCE = """
#include <c10/cuda/CUDAStream.h>

__global__ void gate_kernel(const float* x, const float* scale, float* out, long count, long width) {
  const long i = blockIdx.x * static_cast<long>(blockDim.x) + threadIdx.x;
  if (i < count) out[i] = scale[i % width] / (1.0f + expf(-x[i]));
}

torch::Tensor gate(torch::Tensor x, torch::Tensor scale) {
  auto out = torch::empty_like(x);
  gate_kernel<<<(x.numel() + 255) / 256, 256, 0, c10::cuda::getCurrentCUDAStream()>>>(
      x.data_ptr<float>(), scale.data_ptr<float>(), out.data_ptr<float>(), x.numel(), x.size(-1));
  return out;
}
"""

extension = load_inline(
    name="gate",
    cpp_sources="torch::Tensor gate(torch::Tensor x, torch::Tensor scale);",
    cuda_sources=SOURCE,
    functions=["gate"],
)


def gate(x, scale):
    return extension.gate(x.contiguous(), scale)
