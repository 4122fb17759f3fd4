#include "languages/language.hpp"

namespace kettlecorn {

// CUTLASS's Python language. It compiles inside the candidate's time limit.
const Language kCuteDsl = {
    .name = "cute",
    .title = "CuTe DSL",
    .description = "kernels in the CuTe DSL (`cutlass.cute`)",
    .module = "cutlass",
    .package = "nvidia-cutlass-dsl",
};

}  // namespace kettlecorn
