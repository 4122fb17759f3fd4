#include "spec/device_use.hpp"

#include "spec/code_names.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

// Whether `test` holds for the text after some occurrence of `word`.
template <class Test>
bool any_after(std::string_view text, std::string_view word, const Test& test) {
  for (size_t at = 0; (at = text.find(word)) != std::string_view::npos;) {
    text.remove_prefix(at + word.size());
    if (test(text)) return true;
  }
  return false;
}

// The name or number that follows `sign` at the start of the text; empty if the text starts otherwise.
std::string_view word_after(char sign, std::string_view text) {
  text = trim(text);
  return text.starts_with(sign) ? leading_name(trim(text.substr(1))) : "";
}

// As in `"cuda:1"`, `set_device(1)`, `device("cuda", 1)`, `.cuda(1)` and `device=local_rank`.
bool picks_gpu(std::string_view source) {
  const auto has_next_argument = [](std::string_view rest) { return !word_after(',', rest).empty(); };
  return contains(source, "cuda:") || contains(source, "set_device") ||
         any_after(source, "\"cuda\"", has_next_argument) || any_after(source, "'cuda'", has_next_argument) ||
         any_after(source, "cuda(", [](std::string_view rest) { return !rest.empty() && is_name_char(rest[0]); }) ||
         any_after(source, "device", [](std::string_view rest) { return contains(word_after('=', rest), "rank"); });
}

}  // namespace

void DeviceUse::add(std::string_view source) {
  names_cuda |= contains(source, "cuda");
  names_gpu |= picks_gpu(source);
  uses_streams |= contains(to_lower(source), "stream");
}

}  // namespace kettlecorn
