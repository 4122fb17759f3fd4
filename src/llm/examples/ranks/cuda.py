from torch.utils.cpp_extension import load_inline

SOURCE = """
#include <c10/cuda/CUDAStream.h>

__global__ void add_square_kernel(float* total, const float* x, long count) {
  long i = (long)blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) total[i] += x[i] * x[i];
}

void add_square(torch::Tensor total, torch::Tensor x) {
  add_square_kernel<<<(x.numel() + 255) / 256, 256, 0, c10::cuda::getCurrentCUDAStream()>>>(
      total.data_ptr<float>(), x.data_ptr<float>(), x.numel());
}
"""

add_square = load_inline(
    name="squares",
    cpp_sources="void add_square(torch::Tensor total, torch::Tensor x);",
    cuda_sources=SOURCE,
    functions=["add_square"],
).add_square
