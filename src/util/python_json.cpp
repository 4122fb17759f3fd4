#include "util/python_json.hpp"

#include <charconv>

#include "util/json.hpp"

namespace kettlecorn {
namespace {

// 1 for the escape of a high surrogate, 2 for that of a low one, and otherwise 0.
int surrogate_half(std::string_view text) {
  unsigned code = 0;
  if (text.size() >= 6 && text.starts_with("\\u")) std::from_chars(text.data() + 2, text.data() + 6, code, 16);
  return code < 0xd800 || code > 0xdfff ? 0 : code < 0xdc00 ? 1 : 2;
}

// Moves one escape, or a pair of them, from `rest` to `out`.
void copy_escape(std::string_view& rest, std::string& out) {
  const int half = surrogate_half(rest);
  const bool paired = half == 1 && surrogate_half(rest.substr(6)) == 2;
  const std::string_view escape = rest.substr(0, paired ? 12 : half != 0 ? 6 : 2);
  out += half != 0 && !paired ? "\\ufffd" : escape;
  rest.remove_prefix(escape.size());
}

bool replace_constant(std::string_view& rest, std::string& out) {
  for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
    if (!rest.starts_with(word)) continue;
    out += "null";
    rest.remove_prefix(word.size());
    return true;
  }
  return false;
}

}  // namespace

std::optional<Json> parse_python_json(std::string_view text, std::string* error) {
  std::string standard;
  standard.reserve(text.size());
  for (bool in_string = false; !text.empty();) {
    if (in_string && text[0] == '\\') {
      copy_escape(text, standard);
    } else if (in_string || !replace_constant(text, standard)) {
      in_string = in_string != (text[0] == '"');
      standard += text[0];
      text.remove_prefix(1);
    }
  }
  return parse_json(standard, error);
}

}  // namespace kettlecorn
