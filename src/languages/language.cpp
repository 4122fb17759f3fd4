#include "languages/language.hpp"

#include <algorithm>
#include <array>

namespace kettlecorn {
namespace {

constexpr std::array kLanguages = {&kTriton, &kCuda};

}  // namespace

std::span<const Language* const> all_languages() { return kLanguages; }

std::vector<std::string> language_names() {
  std::vector<std::string> names;
  names.reserve(kLanguages.size());
  for (const Language* language : kLanguages) names.emplace_back(language->name);
  return names;
}

const Language* find_language(std::string_view name, const Language* fallback) {
  const auto* found = std::ranges::find(kLanguages, name, &Language::name);
  return found == kLanguages.end() ? fallback : *found;
}

}  // namespace kettlecorn
