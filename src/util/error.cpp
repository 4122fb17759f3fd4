#include "util/error.hpp"

#include <cerrno>
#include <string>
#include <system_error>

namespace kettlecorn {

void throw_errno(std::string_view action) {
  const std::string cause = std::generic_category().message(errno);
  throw InternalError(std::string(action) + ": " + cause);
}

}  // namespace kettlecorn
