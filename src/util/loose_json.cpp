#include "util/loose_json.hpp"

#include <algorithm>
#include <charconv>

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

// Between strings: deals with a constant, a comment or a closing bracket at the start of `rest`, if there is one.
bool mend(std::string_view& rest, std::string& out) {
  for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
    if (!rest.starts_with(word)) continue;
    out += "null";
    rest.remove_prefix(word.size());
    return true;
  }
  if (rest.starts_with("//") || rest.starts_with('#')) {
    rest.remove_prefix(std::min(rest.find('\n'), rest.size()));
    return true;
  }
  if (rest.starts_with(']') || rest.starts_with('}')) {
    const size_t last = out.find_last_not_of(" \t\r\n");
    if (last != std::string::npos && out[last] == ',') out[last] = ' ';
  }
  return false;
}

}  // namespace

std::string to_standard_json(std::string_view text) {
  std::string standard;
  standard.reserve(text.size());
  for (bool in_string = false; !text.empty();) {
    if (in_string && text[0] == '\\') {
      copy_escape(text, standard);
    } else if (in_string || !mend(text, standard)) {
      in_string = in_string != (text[0] == '"');
      standard += text[0];
      text.remove_prefix(1);
    }
  }
  return standard;
}

}  // namespace kettlecorn
