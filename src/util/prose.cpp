#include "util/prose.hpp"

#include "util/text.hpp"

namespace kettlecorn {

std::string listed(std::vector<std::string> items, size_t most) {
  if (items.size() < 2) return join(items, "");
  const std::string last = items.size() > most ? std::to_string(items.size() - most) + " more" : items.back();
  items.resize(items.size() > most ? most : items.size() - 1);
  return join(items, ", ") + " and " + last;
}

std::vector<std::string> in_backticks(std::vector<std::string> names) {
  for (std::string& name : names) name = "`" + name + "`";
  return names;
}

}  // namespace kettlecorn
