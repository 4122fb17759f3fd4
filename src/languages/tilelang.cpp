#include "languages/language.hpp"

namespace kettlecorn {

// It calls nvcc itself, inside the candidate's time limit.
const Language kTileLang = {
    .name = "tilelang",
    .title = "TileLang",
    .description = "TileLang kernels",
    .module = "tilelang",
    .package = "tilelang",
};

}  // namespace kettlecorn
