#include "synth/code_template.hpp"

#include <algorithm>
#include <cctype>

#include "spec/code_names.hpp"
#include "util/text.hpp"

namespace kettlecorn::synth {
namespace {

// The name of the placeholder that starts here, or nothing.
std::string_view placeholder_at(std::string_view text, size_t at) {
  const std::string_view name = text[at] == '{' ? leading_name(text.substr(at + 1)) : "";
  return is_identifier(name) && text.substr(at + 1 + name.size()).starts_with('}') ? name : "";
}

bool needs_brackets(std::string_view value, std::string_view before, std::string_view after) {
  if (split_code(value, ' ').size() < 2 || split_code(value, ',').size() > 1) return false;
  before = trim(before);
  const bool opens = before.ends_with('(') || before.ends_with(',') || before.ends_with('=');
  return !opens || !(after.starts_with(')') || after.starts_with(','));
}

}  // namespace

bool is_identifier(std::string_view text) {
  return !text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) == 0 &&
         std::ranges::all_of(text, is_name_char);
}

NameSet placeholders_in(std::string_view text) {
  NameSet names;
  for (size_t at = 0; at < text.size(); ++at) {
    if (const std::string_view name = placeholder_at(text, at); !name.empty()) names.emplace(name);
  }
  return names;
}

NameSet identifiers_in(std::string_view text) {
  NameSet names;
  for (size_t at = 0; at < text.size(); ++at) {
    const size_t end = std::find_if_not(text.begin() + at, text.end(), is_name_char) - text.begin();
    const std::string_view word = text.substr(at, end - at);
    if (is_identifier(word) && (at == 0 || (text[at - 1] != '.' && text[at - 1] != '{'))) names.emplace(word);
    at = end;
  }
  return names;
}

std::string fill(std::string_view text, const Bindings& bindings) {
  std::string filled;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto bound = bindings.find(placeholder_at(text, at));
    if (bound == bindings.end()) {
      filled += text[at];
      continue;
    }
    const std::string& value = bound->second;
    at += bound->first.size() + 1;
    filled += needs_brackets(value, filled, text.substr(at + 1)) ? "(" + value + ")" : value;
  }
  return filled;
}

size_t find_separator(std::string_view text, char separator) {
  constexpr std::string_view kOpen = "([{";
  constexpr std::string_view kClose = ")]}";
  std::string awaited;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (awaited.ends_with(c)) {
      awaited.pop_back();
    } else if (awaited.ends_with('"') || awaited.ends_with('\'')) {
      at += c == '\\' ? 1 : 0;
    } else if (c == separator && awaited.empty()) {
      return at;
    } else if (c == '"' || c == '\'') {
      awaited += c;
    } else if (const size_t bracket = kOpen.find(c); bracket != std::string::npos) {
      awaited += kClose[bracket];
    } else if (kClose.find(c) != std::string::npos) {
      return std::string::npos;
    }
  }
  return awaited.empty() ? text.size() : std::string::npos;
}

std::vector<std::string> split_code(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (size_t end = 0; (end = find_separator(text, separator)) != std::string::npos; text.remove_prefix(end + 1)) {
    parts.emplace_back(trim(text.substr(0, end)));
    if (end == text.size()) return parts;
  }
  return {};
}

}  // namespace kettlecorn::synth
