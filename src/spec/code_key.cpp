#include "spec/code_key.hpp"

#include "spec/code_names.hpp"
#include "util/digest.hpp"
#include "util/text.hpp"

namespace kettlecorn {

std::string code_key(std::string_view code) {
  std::string plain;
  StringTracker strings;
  for (const std::string_view line : split_lines(code)) {
    const bool in_string = strings.inside();
    const std::string bare = strings.feed(line);
    if (in_string || contains(bare, "\"")) {
      plain.append(line).push_back('\n');
    } else if (!trim(bare).empty()) {
      plain.append(line.substr(0, line.find_first_not_of(" \t"))).append(replace_all(bare, " ", "")).push_back('\n');
    }
  }
  return sha256_of(plain);
}

}  // namespace kettlecorn
