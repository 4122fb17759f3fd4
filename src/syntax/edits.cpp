#include "syntax/edits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "util/error.hpp"

namespace kettlecorn::syntax {
namespace {

std::uint32_t narrow(std::size_t offset) { return static_cast<std::uint32_t>(offset); }

bool is_word_byte(char byte) {
  const auto value = static_cast<unsigned char>(byte);
  return value >= 0x80 || std::isalnum(value) != 0 || byte == '_';
}

// Every place inside `within` where `word` stands alone and is not an attribute.
std::vector<Span> find_words(const Tree& tree, Span within, std::string_view word) {
  const std::string_view text = tree.source(within);
  std::vector<Span> found;
  for (std::size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) {
    const std::size_t end = at + word.size();
    if (at > 0 && (is_word_byte(text[at - 1]) || text[at - 1] == '.')) continue;
    if (end < text.size() && is_word_byte(text[end])) continue;
    found.push_back({within.begin + narrow(at), within.begin + narrow(end)});
  }
  return found;
}

// Python 3.11 misplaces names inside f-strings that span lines, so those are looked for between the braces.
std::vector<Span> name_spans(const Tree& tree, const Node& name) {
  const Node* string = name.enclosing(Kind::f_string);
  if (string == nullptr || tree.source(name) == name.text()) return {name.span};
  while (const Node* outer = string->enclosing(Kind::f_string)) string = outer;
  std::vector<Span> spans = find_words(tree, string->span, name.text());
  std::erase_if(spans, [&](Span span) {
    const std::string_view before = tree.source({string->span.begin, span.begin});
    return std::ranges::count(before, '{') <= std::ranges::count(before, '}');
  });
  return spans;
}

bool is_docstring(const Node& string) { return string.parent()->is(Kind::expr_stmt); }

}  // namespace

void Edits::replace(Span span, std::string text) { edits_.push_back({span, std::move(text)}); }

void Edits::insert(std::uint32_t offset, std::string text) { replace({offset, offset}, std::move(text)); }

void Edits::rename(const Node& node, const std::string& name) {
  if (node.is(Kind::function_def) || node.is(Kind::class_def)) {
    replace(tree_->name_span(node), name);
  } else if (node.is(Kind::alias)) {
    replace(node.span, node.text() == name ? name : node.text() + " as " + name);
  } else if (node.is(Kind::name)) {
    for (const Span span : name_spans(*tree_, node)) replace(span, name);
  } else if (const auto spans = find_words(*tree_, node.span, node.text()); !spans.empty()) {
    replace(spans.front(), name);
  }
}

void Edits::remove_statement(const Node& statement) {
  removed_.push_back(&statement);
  const bool empties_block = !statement.parent()->is(Kind::module) &&
                             std::ranges::all_of(statement.parent()->children(statement.field), [&](const Node* other) {
                               return std::ranges::find(removed_, other) != removed_.end();
                             });
  const std::string& source = tree_->source();
  const Span lines = tree_->with_comments(statement);
  const std::size_t after = std::min(source.find_first_not_of(" \t\f", lines.end), source.size());
  const bool starts_line = lines.begin == 0 || source[lines.begin - 1] == '\n';
  const bool ends_line = after == source.size() || source[after] == '\n';
  if (starts_line && ends_line && !empties_block) {
    replace({lines.begin, narrow(std::min(after + 1, source.size()))}, "");
  } else {
    replace(statement.span, "pass");
  }
}

void Edits::dedent(const Node& statement) {
  const std::string margin = indentation(*tree_, statement);
  if (margin.empty()) return;
  std::vector<Span> strings;
  for (const Node& node : statement.walk()) {
    if (node.is(Kind::f_string) || (node.is(Kind::string) && !is_docstring(node))) strings.push_back(node.span);
  }
  const std::string& source = tree_->source();
  const Span lines = tree_->with_comments(statement);
  for (std::uint32_t at = lines.begin; at < lines.end; ++at) {
    if ((at > 0 && source[at - 1] != '\n') || source.compare(at, margin.size(), margin) != 0) continue;
    if (std::ranges::any_of(strings, [at](Span string) { return string.begin < at && at < string.end; })) continue;
    replace({at, at + narrow(margin.size())}, "");
  }
}

std::string Edits::apply() const { return apply({0, narrow(tree_->source().size())}); }

std::string Edits::apply(Span part) const {
  std::vector<const Edit*> order;
  for (const Edit& edit : edits_) {
    if (part.contains(edit.span)) order.push_back(&edit);
  }
  // At one offset: insertions first, then the widest replacement.
  std::ranges::stable_sort(order, {}, [](const Edit* edit) {
    return std::tuple(edit->span.begin, edit->span.end != edit->span.begin, ~edit->span.end);
  });
  std::string text;
  std::uint32_t done = part.begin;
  for (const Edit* edit : order) {
    if (edit->span.begin < done) {
      if (edit->span.end <= done) continue;
      throw InternalError(fmt::format("two edits overlap at byte {}", edit->span.begin));
    }
    text += tree_->source({done, edit->span.begin});
    text += edit->text;
    done = edit->span.end;
  }
  text += tree_->source({done, part.end});
  return text;
}

std::string import_text(const Node& statement, const std::vector<const Node*>& aliases) {
  std::string text = statement.is(Kind::import_from) ? fmt::format("from {} import ", statement.text()) : "import ";
  for (const Node* alias : aliases) {
    if (alias != aliases.front()) text += ", ";
    text += alias->text();
    if (const Node* as_name = alias->child(Field::asname)) text += " as " + as_name->text();
  }
  return text;
}

std::string indentation(const Tree& tree, const Node& node) {
  const std::string& source = tree.source();
  const std::size_t begin = node.span.begin == 0 ? 0 : source.rfind('\n', node.span.begin - 1) + 1;
  return source.substr(begin, source.find_first_not_of(" \t", begin) - begin);
}

std::string quote(std::string_view text) {
  std::string literal = "\"";
  for (const char byte : text) {
    if (byte == '"' || byte == '\\') {
      literal += {'\\', byte};
    } else if (static_cast<unsigned char>(byte) < 0x20 || byte == 0x7f) {
      literal += byte == '\n' ? "\\n" : fmt::format("\\x{:02x}", static_cast<int>(byte));
    } else {
      literal += byte;
    }
  }
  return literal + '"';
}

}  // namespace kettlecorn::syntax
