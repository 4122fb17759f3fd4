#include "executor/ir/locations.hpp"

#include <algorithm>
#include <charconv>

#include "executor/ir/scanner.hpp"

namespace kettlecorn::executor {

Locations::Locations(std::string_view module_text) {
  while (!module_text.empty()) {
    const std::string_view line = module_text.substr(0, module_text.find('\n'));
    module_text.remove_prefix(std::min(line.size() + 1, module_text.size()));
    const size_t equals = line.starts_with('#') ? line.find(" = ") : std::string_view::npos;
    if (equals != std::string_view::npos) aliases_[line.substr(1, equals - 1)] = line.substr(equals + 3);
  }
}

SourceLine Locations::resolve(std::string_view location) const {
  SourceLine found;
  int budget = 200;  // aliases could form a cycle
  search(location, found, budget);
  return found;
}

// Call sites list the callee first, so the first line outside Triton's own library is the innermost.
bool Locations::search(std::string_view location, SourceLine& found, int& budget) const {
  Scanner scanner(location);
  while (!scanner.at_end() && budget > 0) {
    if (scanner.accept("#")) {
      const auto alias = aliases_.find(scanner.word());
      --budget;
      if (alias != aliases_.end() && search(alias->second, found, budget)) return true;
    } else if (scanner.peek() == '"') {
      std::string file = scanner.quoted();
      if (!scanner.accept(":")) continue;  // a variable's name
      const std::string_view line = scanner.word();
      std::from_chars(line.data(), line.data() + line.size(), found.line);
      found.file = std::move(file);
      if (found.file.find("/triton/language/") == std::string::npos) return true;
    } else {
      scanner.advance();
    }
  }
  return false;
}

}  // namespace kettlecorn::executor
