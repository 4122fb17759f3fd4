// The imports at the top of a slice.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "mine/closure.hpp"
#include "syntax/edits.hpp"

namespace kettlecorn::mine {

class ImportHeader {
 public:
  // Imports of `missing` packages move into the functions that use them, unless the top level needs them.
  // Where a `try` might catch their failure they are left out, since a missing name can be let through.
  ImportHeader(const Closure& closure, const NameSet& missing, const syntax::Vocabulary& vocabulary);

  const std::string& text() const { return text_; }
  // The names of the imports that are left out, each with which of `missing` it needs.
  const std::map<std::string, std::string>& omitted() const { return omitted_; }
  void insert_local_imports(const syntax::Tree& tree, const Node& statement, syntax::Edits& edits) const;

 private:
  void move_into_functions(const Global& global);

  std::string text_;
  std::map<std::string, std::string> omitted_;
  std::map<const Node*, NameSet> local_imports_;
};

// `opening`, the items and `closing` on one line, or with one item to a line when that would be too long.
std::string wrap_items(const std::string& opening, const std::vector<std::string>& items, const std::string& closing,
                       std::size_t indent = 0);

}  // namespace kettlecorn::mine
