#include "languages/language.hpp"

namespace kettlecorn {

// Helion writes Triton, which is then judged like any other.
const Language kHelion = {
    .name = "helion",
    .title = "Helion",
    .description = "Helion kernels, each with a `config`, since they are not autotuned here",
    .module = "helion",
    .package = "helion",
    .runs_on_cpu = true,
};

}  // namespace kettlecorn
