// Writes a closure out as one standalone file.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "mine/repository.hpp"

namespace kettlecorn::mine {

struct SliceRequest {
  std::vector<Definition> roots;  // the definitions to include; the first keeps its name
  NameSet modules{};              // to import under their own names
  // Packages that are not installed. Their imports move into the functions that use them, where that is possible.
  NameSet missing{};
  std::vector<Definition> forwards{};  // of the first root; they must take their inputs by position
};

struct SliceText {
  std::string source;
  std::vector<std::string> files;
  std::map<const Node*, std::string> names;    // what each class and function is called in `source`
  std::map<std::string, std::string> unbound;  // names left undefined by a broken import, and why
};

SliceText write_slice(const Repository& repository, const SliceRequest& request);

}  // namespace kettlecorn::mine
