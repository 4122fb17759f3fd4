#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "executor/ir/type.hpp"

namespace kettlecorn::executor {

// A cursor over MLIR's text. It skips blanks and comments, but not line ends: those end operations.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  char peek();  // '\0' at the end
  bool at_end() { return peek() == '\0'; }
  void advance() { ++at_; }
  bool accept(std::string_view wanted);
  void expect(std::string_view wanted);
  void skip_line_ends();

  std::string_view word();      // an identifier or a number; may be empty
  std::string quoted();         // a string literal, unescaped
  std::string_view enclosed();  // the text inside the bracket at the cursor and its partner
  std::optional<Type> type();   // moves only if a type is next

  [[noreturn]] void fail(std::string_view problem) const;

 private:
  Type tensor_type(std::string_view inside) const;

  std::string_view text_;
  size_t at_ = 0;
};

}  // namespace kettlecorn::executor
