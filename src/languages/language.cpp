#include "languages/language.hpp"

#include <algorithm>
#include <array>

#include "util/transformed.hpp"

namespace kettlecorn {
namespace {

constexpr std::array kLanguages = {&kTriton, &kCuda, &kGluon, &kHelion, &kTileLang, &kCuteDsl};

}  // namespace

std::span<const Language* const> all_languages() { return kLanguages; }

std::vector<std::string> language_names() {
  return transformed(kLanguages, [](const Language* language) { return std::string(language->name); });
}

const Language* find_language(std::string_view name, const Language* fallback) {
  const auto* found = std::ranges::find(kLanguages, name, &Language::name);
  return found == kLanguages.end() ? fallback : *found;
}

}  // namespace kettlecorn
