#pragma once

#include <stdexcept>
#include <string>

namespace kettlecorn::writer {

// The task needs something that the writer lacks. The message names it.
class Unwritable : public std::runtime_error {
 public:
  explicit Unwritable(const std::string& lack, bool accident = false) : std::runtime_error(lack), accident(accident) {}

  bool accident;  // see Failure::accident
};

}  // namespace kettlecorn::writer
