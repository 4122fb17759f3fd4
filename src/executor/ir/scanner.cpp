#include "executor/ir/scanner.hpp"

#include <algorithm>
#include <bit>
#include <charconv>

#include "executor/errors.hpp"

namespace kettlecorn::executor {
namespace {

bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '.' ||
         c == '$' || c == '-' || c == '+';
}

// An element type, or the text inside a pointer's or a descriptor's brackets.
Type element_type(std::string_view text) {
  Type type;
  for (; text.starts_with("!tt.ptr<") || text.starts_with("!tt.tensordesc<"); ++type.indirection) {
    text.remove_prefix(text.find('<') + 1);
  }
  text = text.substr(0, text.find_first_of(",>"));
  if (text.starts_with("tensor<")) text.remove_prefix(text.rfind('x') + 1);
  type.scalar = scalar_named(text).value_or(Scalar::other);
  return type;
}

}  // namespace

char Scanner::peek() {
  while (at_ < text_.size() && (text_[at_] == ' ' || text_[at_] == '\t' || text_[at_] == '\r')) ++at_;
  if (at_ < text_.size() && text_.substr(at_).starts_with("//")) at_ = std::min(text_.find('\n', at_), text_.size());
  return at_ < text_.size() ? text_[at_] : '\0';
}

bool Scanner::accept(std::string_view wanted) {
  if (peek() != wanted.front() || !text_.substr(at_).starts_with(wanted)) return false;
  at_ += wanted.size();
  return true;
}

void Scanner::expect(std::string_view wanted) {
  if (!accept(wanted)) fail("expected " + std::string(wanted));
}

void Scanner::skip_line_ends() {
  while (peek() == '\n') advance();
}

std::string_view Scanner::word() {
  if (at_end()) return {};
  const size_t start = at_;
  while (at_ < text_.size() && is_word_character(text_[at_])) ++at_;
  return text_.substr(start, at_ - start);
}

std::string Scanner::quoted() {
  expect("\"");
  std::string result;
  for (; at_ < text_.size() && text_[at_] != '"'; ++at_) {
    if (text_[at_] != '\\' || at_ + 2 >= text_.size()) {
      result += text_[at_];
      continue;
    }
    const char* escape = text_.data() + ++at_;
    unsigned code = 0;
    if (std::from_chars(escape, escape + 2, code, 16).ptr == escape + 2) {
      result += static_cast<char>(code);
      ++at_;
    } else {
      result += *escape == 'n' ? '\n' : *escape == 't' ? '\t' : *escape;
    }
  }
  expect("\"");
  return result;
}

std::string_view Scanner::enclosed() {
  constexpr std::string_view kOpening = "(<[{";
  constexpr std::string_view kClosing = ")>]}";
  if (kOpening.find(peek()) == std::string_view::npos) fail("expected a bracket");
  const size_t start = at_;
  int depth = 0;
  do {
    const char c = peek();
    if (c == '\0' || c == '\n') fail("a bracket is not closed");
    if (c == '"') {
      quoted();
    } else if (!accept("->")) {
      depth += static_cast<int>(kOpening.find(c) != std::string_view::npos);
      depth -= static_cast<int>(kClosing.find(c) != std::string_view::npos);
      advance();
    }
  } while (depth > 0);
  return text_.substr(start + 1, at_ - start - 2);
}

std::optional<Type> Scanner::type() {
  const bool dialect = peek() == '!';
  const size_t start = at_;
  if (dialect) advance();
  const std::string_view name = word();
  if (dialect) {
    if (peek() == '<') enclosed();
    return element_type(text_.substr(start, at_ - start));
  }
  if (name == "tensor" && peek() == '<') return tensor_type(enclosed());
  if (const auto scalar = scalar_named(name)) return Type{*scalar, 0, {}};
  at_ = start;
  return std::nullopt;
}

Type Scanner::tensor_type(std::string_view inside) const {
  std::vector<int> shape;
  int bits = 0;
  for (;;) {
    uint32_t size = 0;
    const auto [next, error] = std::from_chars(inside.data(), inside.data() + inside.size(), size);
    if (error != std::errc()) break;
    inside.remove_prefix(std::min<size_t>(next - inside.data() + 1, inside.size()));
    shape.push_back(std::countr_zero(size));
    bits += shape.back();
    if (!std::has_single_bit(size)) fail("a tensor's dimension is not a power of two");
    if (bits > kMaxBits) fail("a tensor has more than 2^20 elements");
  }
  return element_type(inside).shaped(std::move(shape));
}

void Scanner::fail(std::string_view problem) const {
  const auto line = std::ranges::count(text_.substr(0, at_), '\n') + 1;
  throw InvalidKernel("line " + std::to_string(line) + " of the IR: " + std::string(problem));
}

}  // namespace kettlecorn::executor
