// Python source is parsed by CPython itself, in a worker that never imports torch and never runs the code.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <variant>

#include "syntax/scopes.hpp"
#include "syntax/tree.hpp"
#include "util/fields.hpp"
#include "util/json_fwd.hpp"

namespace kettlecorn {

struct WorkerSettings;

namespace syntax {

struct SyntaxError {
  int line = 1;
  std::string message;
  KC_FIELDS(line, message)
};

// The names that this Python provides by itself.
struct Vocabulary {
  NameSet builtins;
  NameSet standard_modules;
  KC_FIELDS(builtins, standard_modules)
};

}  // namespace syntax

// Thread-safe. Workers start on first use.
class Parser {
 public:
  explicit Parser(const WorkerSettings& settings);
  ~Parser();
  Parser(const Parser&) = delete;
  Parser& operator=(const Parser&) = delete;

  // Takes a file's bytes, and honours a byte-order mark, a coding line and any line ends. Spans refer to
  // Tree::source(), which equals the input when that is plain UTF-8 with "\n" line ends.
  std::variant<syntax::Tree, syntax::SyntaxError> parse(std::string_view source);
  // The same, but a file in Python 2's syntax or a wrong encoding is rewritten first. Its lines keep their numbers.
  std::variant<syntax::Tree, syntax::SyntaxError> parse_any_version(std::string_view source);
  // For text that we made ourselves: a syntax error is an InternalError.
  syntax::Tree parse_valid(std::string_view source);

  // A YAML file's first document, or null. What JSON cannot hold is null too.
  Json parse_yaml(std::string_view text);

  const syntax::Vocabulary& vocabulary();

 private:
  class Workers;
  std::unique_ptr<Workers> workers_;
};

}  // namespace kettlecorn
