// Small tools for writing readable Python.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "syntax/scopes.hpp"

namespace kettlecorn::inductor {

// The task, or Inductor's module for it, holds something that a candidate cannot.
class CannotEmit : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The same, for a cause in the model's class, which is alike in every form.
class CannotEmitClass : public CannotEmit {
 public:
  using CannotEmit::CannotEmit;
};

// Hands out names that hide nothing else in one scope.
class Namer {
 public:
  explicit Namer(syntax::NameSet taken) : taken_(std::move(taken)) {}

  // `wish` made into an identifier, with a suffix if that is taken or is a keyword.
  std::string take(std::string_view wish);
  const syntax::NameSet& taken() const { return taken_; }

 private:
  syntax::NameSet taken_;
};

// Whether `x.<text>` reads that attribute inside any class.
bool is_plain_attribute(std::string_view text);

// "(a, b)", "(a,)" or "()".
std::string tuple_text(const std::vector<std::string>& items);
std::string tuple_text(const std::vector<std::int64_t>& numbers);

// `opening`, the items with commas between them, and `closing`: on one line if that fits in 120 columns, or else with
// the items filling indented lines. Every line starts with `margin` and ends with a newline.
std::string bracketed(std::string_view margin, std::string_view opening, const std::vector<std::string>& items,
                      std::string_view closing);

}  // namespace kettlecorn::inductor
