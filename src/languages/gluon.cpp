#include "languages/language.hpp"

namespace kettlecorn {

// Triton's lower level, with explicit layouts. It is compiled and launched as Triton is, but has no Triton IR.
const Language kGluon = {
    .name = "gluon",
    .title = "Gluon",
    .description = "Gluon kernels (`triton.experimental.gluon`)",
    .module = "triton.experimental.gluon",
};

}  // namespace kettlecorn
