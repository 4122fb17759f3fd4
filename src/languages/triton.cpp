#include "languages/language.hpp"

namespace kettlecorn {

// Triton compiles each kernel at its first launch, inside the candidate's time limit.
const Language kTriton = {
    .name = "triton",
    .title = "Triton",
    .description = "Triton kernels",
    .module = "triton",
    .runs_on_cpu = true,
};

}  // namespace kettlecorn
