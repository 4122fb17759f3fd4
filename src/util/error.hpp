#pragma once

#include <stdexcept>
#include <string_view>

namespace kettlecorn {

// Bad usage or input. The message names the cause; the exit status is 2.
class UserError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Our own failure, or the machine's. The exit status is 3.
class InternalError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Throws an InternalError that reads "<action>: <what errno says>".
[[noreturn]] void throw_errno(std::string_view action);

}  // namespace kettlecorn
