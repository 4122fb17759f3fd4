// The names that a piece of Python binds and needs, read without a parser: a reply's blocks are often fragments.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace kettlecorn {

// An ASCII letter, digit or underscore.
bool is_name_char(char c);
std::string_view leading_name(std::string_view text);

// Follows strings from line to line, because a fence or a sentence inside one is still code.
class StringTracker {
 public:
  bool inside() const { return !open_.empty(); }

  // Returns the line without its comment, and of its strings only the names that an f-string's fields start with.
  std::string feed(std::string_view line);

 private:
  std::string_view open_;
  bool formatted_ = false;
};

struct CodeNames {
  using Set = std::set<std::string, std::less<>>;

  // At the top level.
  Set definitions;  // functions and classes
  Set assigned;
  Set imported;

  Set read;  // less attributes, keyword arguments, and each function's or class's own variables

  Set bound() const;
};

CodeNames read_names(const std::vector<std::string_view>& lines);

}  // namespace kettlecorn
