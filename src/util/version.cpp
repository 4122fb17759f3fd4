#include "util/version.hpp"

namespace kettlecorn {

std::string_view version() { return KETTLECORN_VERSION; }

}  // namespace kettlecorn
