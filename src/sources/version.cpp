#include "sources/version.hpp"

#include <charconv>
#include <initializer_list>

#include "util/text.hpp"

namespace kettlecorn {
namespace {

std::optional<int64_t> take_number(std::string_view& text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || text.starts_with('-')) return std::nullopt;
  text.remove_prefix(static_cast<size_t>(end - text.data()));
  return value;
}

std::string_view after_separator(std::string_view text) { return text.substr(text.find_first_of(".-_") == 0 ? 1 : 0); }

// The number in a suffix such as `.post1`, `-rc.2` or `a`.
std::optional<int64_t> take_suffix(std::string_view& text, std::initializer_list<std::string_view> spellings) {
  for (const std::string_view word : spellings) {
    if (!after_separator(text).starts_with(word)) continue;
    text = after_separator(text).substr(word.size());
    std::string_view rest = after_separator(text);
    const auto number = take_number(rest);
    if (number) text = rest;
    return number.value_or(0);
  }
  return std::nullopt;
}

std::optional<int64_t> take_number_after(std::string_view& text, char mark) {
  if (!text.starts_with(mark)) return std::nullopt;
  std::string_view rest = text.substr(1);
  const auto number = take_number(rest);
  if (number) text = rest;
  return number;
}

}  // namespace

std::optional<PackageVersion> parse_package_version(std::string_view spelling) {
  const std::string lower = to_lower(trim(spelling));
  std::string_view text = lower;
  PackageVersion version;
  if (text.starts_with('v')) text.remove_prefix(1);
  auto number = take_number(text);
  if (number && text.starts_with('!')) {
    version.epoch = *number;
    number = take_number_after(text, '!');
  }
  if (!number) return std::nullopt;
  for (; number; number = take_number_after(text, '.')) version.release.push_back(*number);
  while (!version.release.empty() && version.release.back() == 0) version.release.pop_back();

  const auto take_phase = [&](int64_t phase, std::initializer_list<std::string_view> spellings) {
    const auto found = take_suffix(text, spellings);
    if (!found) return false;
    version.phase = phase;
    version.phase_number = *found;
    return true;
  };
  const bool has_phase =
      take_phase(1, {"alpha", "a"}) || take_phase(2, {"beta", "b"}) || take_phase(3, {"rc", "c", "preview", "pre"});
  const auto implicit_post = take_number_after(text, '-');
  version.post = implicit_post ? *implicit_post : take_suffix(text, {"post", "rev", "r"}).value_or(-1);
  version.development = take_suffix(text, {"dev"}).value_or(INT64_MAX);
  if (!has_phase && version.post < 0 && version.development != INT64_MAX) version.phase = 0;
  if (!text.empty() && !text.starts_with('+')) return std::nullopt;
  version.local = text;
  return version;
}

std::string normalise_package_name(std::string_view name) {
  std::string result;
  for (const char c : to_lower(name)) {
    const bool separator = c == '-' || c == '_' || c == '.';
    if (!separator || !result.ends_with('-')) result += separator ? '-' : c;
  }
  return result;
}

}  // namespace kettlecorn
