#include "llm/template.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "llm/wire.hpp"
#include "spec/python_file.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/text.hpp"
#include "util/text_file.hpp"

namespace kettlecorn::llm {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::Node;

constexpr std::array<std::string_view, 4> kPlaceholders = {"{task}", "{code}", "{}", "{0}"};

// Only the first kind of placeholder that the text has counts, since an example in it may well hold `{}`.
std::vector<std::string> split_text(std::string_view text) {
  const auto* mark =
      std::ranges::find_if(kPlaceholders, [&](std::string_view placeholder) { return contains(text, placeholder); });
  std::vector<std::string> pieces;
  for (size_t at = 0; mark != kPlaceholders.end() && (at = text.find(*mark)) != std::string::npos;) {
    pieces.emplace_back(text.substr(0, at));
    text.remove_prefix(at + mark->size());
  }
  pieces.emplace_back(text);
  const bool is_ambiguous = pieces.size() > 2 && *mark == "{}";
  return is_ambiguous ? std::vector<std::string>() : pieces;
}

// As `str.format` reads it.
std::vector<std::string> split_format(std::string_view text, const fs::path& file) {
  std::vector<std::string> pieces(1);
  while (!text.empty()) {
    const auto* mark = std::ranges::find_if(
        kPlaceholders, [&](std::string_view placeholder) { return text.starts_with(placeholder); });
    const bool is_brace = text[0] == '{' || text[0] == '}';
    if (mark != kPlaceholders.end()) {
      pieces.emplace_back();
      text.remove_prefix(mark->size());
    } else if (is_brace && (text.size() < 2 || text[1] != text[0])) {
      throw UserError(fmt::format("{}: PROMPT_TEMPLATE has a field that is not the task, at '{}'", file.string(),
                                  shorten(one_line(text), 30)));
    } else {
      pieces.back() += text[0];
      text.remove_prefix(is_brace ? 2 : 1);
    }
  }
  return pieces;
}

std::string string_in_python(const fs::path& file, Parser& parser) {
  const auto parsed = parser.parse(read_python_file(file));
  if (const auto* error = std::get_if<syntax::SyntaxError>(&parsed)) {
    throw UserError(fmt::format("{}, line {}: {}", file.string(), error->line, error->message));
  }
  const Node* value = nullptr;
  for (const Node* statement : std::get<syntax::Tree>(parsed).statements()) {
    if (!syntax::bound_names(*statement).contains("PROMPT_TEMPLATE")) continue;
    value = statement->is(Kind::assign) || statement->is(Kind::ann_assign) ? statement->child(Field::value) : nullptr;
  }
  if (value == nullptr || !value->is(Kind::string)) {
    throw UserError(file.string() + " does not set PROMPT_TEMPLATE to a plain string");
  }
  return value->text();
}

}  // namespace

Template::Template(const fs::path& file, Parser& parser) : raw_(file.extension() == ".py") {
  pieces_ = raw_ ? split_format(string_in_python(file, parser), file) : split_text(read_text_file(file));
  if (pieces_.size() < 2)
    throw UserError(file.string() + " does not say where the task goes: mark the place with {task}");
  raw_ = raw_ || !start_token(pieces_.front()).empty();
}

std::string Template::fill(std::string_view task) const { return join(pieces_, task); }

}  // namespace kettlecorn::llm
