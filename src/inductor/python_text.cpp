#include "inductor/python_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "spec/code_names.hpp"
#include "util/text.hpp"
#include "util/transformed.hpp"

namespace kettlecorn::inductor {
namespace {

constexpr std::size_t kColumns = 120;

bool is_keyword(std::string_view word) {
  static const syntax::NameSet keywords = {"False",  "None",   "True",    "and",      "as",       "assert", "async",
                                           "await",  "break",  "class",   "continue", "def",      "del",    "elif",
                                           "else",   "except", "finally", "for",      "from",     "global", "if",
                                           "import", "in",     "is",      "lambda",   "nonlocal", "not",    "or",
                                           "pass",   "raise",  "return",  "try",      "while",    "with",   "yield"};
  return keywords.contains(word);
}

bool is_digit(char c) { return std::isdigit(static_cast<unsigned char>(c)) != 0; }

}  // namespace

std::string Namer::take(std::string_view wish) {
  std::string base;
  for (const char c : wish) {
    if (is_name_char(c)) {
      base += c;
    } else if (!base.empty() && base.back() != '_') {
      base += '_';
    }
  }
  if (!wish.ends_with('_') && base.ends_with('_')) base.pop_back();
  if (base.empty() || is_digit(base.front())) base.insert(0, "item_");
  std::string name = base;
  for (int attempt = 1; is_keyword(name) || !taken_.insert(name).second; ++attempt) {
    name = attempt == 1 ? base + "_" : fmt::format("{}_{}", base, attempt);
  }
  return name;
}

bool is_plain_attribute(std::string_view text) {
  return !text.empty() && !is_digit(text.front()) && std::ranges::all_of(text, is_name_char) && !is_keyword(text) &&
         !text.starts_with("__");
}

std::string tuple_text(const std::vector<std::string>& items) {
  return fmt::format("({}{})", join(items, ", "), items.size() == 1 ? "," : "");
}

std::string tuple_text(const std::vector<std::int64_t>& numbers) {
  return tuple_text(transformed(numbers, [](std::int64_t number) { return std::to_string(number); }));
}

std::string bracketed(std::string_view margin, std::string_view opening, const std::vector<std::string>& items,
                      std::string_view closing) {
  const std::string flat = fmt::format("{}{}{}{}", margin, opening, join(items, ", "), closing);
  if (flat.size() <= kColumns || items.empty()) return flat + '\n';
  std::string text = fmt::format("{}{}", margin, opening);
  std::size_t column = kColumns;
  for (const std::string& item : items) {
    const bool fits = column + item.size() + 2 <= kColumns;
    const std::string piece = fits ? fmt::format(" {},", item) : fmt::format("\n{}    {},", margin, item);
    column = fits ? column + piece.size() : piece.size() - 1;
    text += piece;
  }
  return fmt::format("{}\n{}{}\n", text, margin, closing);
}

}  // namespace kettlecorn::inductor
