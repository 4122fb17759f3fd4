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
  ImportHeader(const Closure& closure, const NameSet& missing, const NameSet& standard_modules);

  const std::string& text() const { return text_; }
  void insert_local_imports(const syntax::Tree& tree, const Node& statement, syntax::Edits& edits) const;

 private:
  bool move_into_functions(const Global& global, NameSet& futures);

  std::string text_;
  std::map<const Node*, NameSet> local_imports_;
};

// `opening`, the items and `closing` on one line, or with one item to a line when that would be too long.
std::string wrap_items(const std::string& opening, const std::vector<std::string>& items, const std::string& closing,
                       std::size_t indent = 0);

}  // namespace kettlecorn::mine
