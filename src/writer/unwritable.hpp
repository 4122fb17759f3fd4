#pragma once

#include <stdexcept>

namespace kettlecorn::writer {

// The task needs something that the writer lacks. The message names it.
class Unwritable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace kettlecorn::writer
