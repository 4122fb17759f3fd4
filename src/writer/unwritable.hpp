#pragma once

#include <stdexcept>
#include <string>

#include "syntax/tree.hpp"

namespace kettlecorn::writer {

// The task needs something that the writer lacks. The message names it.
class Unwritable : public std::runtime_error {
 public:
  explicit Unwritable(const std::string& lack, bool accident = false) : std::runtime_error(lack), accident(accident) {}
  Unwritable(const std::string& lack, const syntax::Node& culprit) : std::runtime_error(lack), culprit(&culprit) {}

  bool accident = false;                  // see Failure::accident
  const syntax::Node* culprit = nullptr;  // the expression or statement that a partial pair may leave to PyTorch
};

}  // namespace kettlecorn::writer
