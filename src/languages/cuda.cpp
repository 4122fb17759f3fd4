#include "languages/language.hpp"

namespace kettlecorn {

// The C++ is a string in a Python file, which hands it to nvcc through `load_inline`.
const Language kCuda = {
    .name = "cuda",
    .title = "CUDA C++",
    .description = "CUDA C++ kernels, built with `torch.utils.cpp_extension.load_inline`",
    .module = "torch.utils.cpp_extension",
    .build_seconds = 600,
};

}  // namespace kettlecorn
