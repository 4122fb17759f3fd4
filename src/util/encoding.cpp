#include "util/encoding.hpp"

#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include "util/error.hpp"

namespace kettlecorn {
namespace {

// Returns the text, and calls `on_invalid(text so far)` for each unit that is not valid.
template <class Handler>
std::string convert(std::string_view bytes, bool wide, const Handler& on_invalid) {
  // From UTF-8 to UTF-8, iconv lets through characters beyond Unicode's last. So that is only checked, against UTF-16.
  iconv_t converter = wide ? iconv_open("UTF-8", "UTF-16") : iconv_open("UTF-16", "UTF-8");
  if (reinterpret_cast<intptr_t>(converter) == -1) throw_errno("cannot convert text");
  const std::unique_ptr<void, int (*)(iconv_t)> closing(converter, iconv_close);
  std::string text;
  for (std::array<char, 1 << 12> chunk{}; !bytes.empty();) {
    char* in = const_cast<char*>(bytes.data());
    char* out = chunk.data();
    size_t in_left = bytes.size();
    size_t out_left = chunk.size();
    const bool invalid = iconv(converter, &in, &in_left, &out, &out_left) == static_cast<size_t>(-1) && errno != E2BIG;
    text.append(wide ? std::string_view(chunk.data(), out) : bytes.substr(0, bytes.size() - in_left));
    if (invalid) on_invalid(text);
    bytes = bytes.substr(bytes.size() - in_left + (invalid ? std::min<size_t>(in_left, wide ? 2 : 1) : 0));
  }
  return text;
}

std::string with_lf(std::string text) {
  size_t size = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\r' && i + 1 < text.size() && text[i + 1] == '\n') continue;
    text[size++] = text[i] == '\r' ? '\n' : text[i];
  }
  text.resize(size);
  return text;
}

template <class Handler>
std::string decode(std::string_view bytes, const Handler& on_invalid) {
  const bool wide = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.remove_prefix(3);
  return with_lf(convert(bytes, wide, on_invalid));
}

}  // namespace

std::string decode_text(std::string_view bytes, size_t first_line) {
  return decode(bytes, [&](const std::string& before) {
    throw UserError(fmt::format("line {} is not valid UTF-8: save the file in that encoding",
                                first_line + std::ranges::count(with_lf(before), '\n')));
  });
}

std::string decode_text_loosely(std::string_view bytes) {
  return decode(bytes, [](std::string& text) { text += "\xef\xbf\xbd"; });
}

}  // namespace kettlecorn
