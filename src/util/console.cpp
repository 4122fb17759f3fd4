#include "util/console.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdio>

#include "util/error.hpp"
#include "util/files.hpp"

namespace kettlecorn {
namespace {

struct Character {
  uint32_t code = 0;
  size_t bytes = 0;  // zero if the text does not start with valid UTF-8
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const auto bytes = static_cast<size_t>(std::countl_one(lead));
  if (bytes == 0) return {lead, 1};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return {};
  uint32_t code = lead & (0x7fU >> bytes);
  for (size_t i = 1; i < bytes; ++i) {
    if ((text[i] & 0xc0) != 0x80) return {};
    code = code << 6 | (text[i] & 0x3fU);
  }
  constexpr uint32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  if (code < kLeast[bytes] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) return {};
  return {code, bytes};
}

bool is_control(uint32_t code) {
  if (code < 0x7f) return code < 0x20;
  constexpr std::pair<uint32_t, uint32_t> kRanges[] = {{0x7f, 0x9f},     {0x61c, 0x61c},   {0x200b, 0x200b},
                                                       {0x200e, 0x200f}, {0x2028, 0x202e}, {0x2060, 0x206f},
                                                       {0xfeff, 0xfeff}, {0xfff9, 0xfffb}};
  return std::ranges::any_of(kRanges, [&](const auto& range) { return code >= range.first && code <= range.second; });
}

// How many bytes at the end begin a character that is not yet whole.
size_t unfinished_bytes(std::string_view text) {
  for (size_t count = 1; count <= std::min<size_t>(3, text.size()); ++count) {
    const auto bytes = static_cast<size_t>(std::countl_one(static_cast<unsigned char>(text[text.size() - count])));
    if (bytes != 1) return bytes > count && bytes <= 4 ? count : 0;
  }
  return 0;
}

struct EscapedStream {
  int fd;
  std::string waiting;  // a full buffer may end inside a character
};

ssize_t write_escaped(void* cookie, const char* data, size_t size) {
  auto& [fd, waiting] = *static_cast<EscapedStream*>(cookie);
  waiting.append(data, size);
  const size_t whole = waiting.size() - unfinished_bytes(waiting);
  const std::string shown = printable(std::string_view(waiting).substr(0, whole), true);
  waiting.erase(0, whole);
  return write_all(fd, shown) ? static_cast<ssize_t>(size) : 0;
}

FILE* open_escaped(int fd, int buffering) {
  // It is never freed, since streams are flushed after the last destructor has run.
  FILE* stream = ::fopencookie(new EscapedStream{fd}, "w", {.write = write_escaped});
  if (stream == nullptr) throw_errno("cannot open the output");
  std::setvbuf(stream, nullptr, buffering, 0);
  return stream;
}

}  // namespace

std::string printable(std::string_view text, bool keep_layout) {
  std::string shown;
  while (!text.empty()) {
    const auto [code, bytes] = first_character(text);
    if (bytes == 0) {
      shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    } else if (!is_control(code) || (keep_layout && (code == '\n' || code == '\t'))) {
      shown += text.substr(0, bytes);
    } else {
      shown += code < 0x20 ? fmt::format("\\x{:02x}", code) : fmt::format("\\u{:04x}", code);
    }
    text.remove_prefix(std::max<size_t>(bytes, 1));
  }
  return shown;
}

void escape_standard_streams() {
  stdout = open_escaped(STDOUT_FILENO, ::isatty(STDOUT_FILENO) != 0 ? _IOLBF : _IOFBF);
  stderr = open_escaped(STDERR_FILENO, _IONBF);
}

void print_verbatim(std::string_view text) {
  const std::string shown = ::isatty(STDOUT_FILENO) != 0 ? printable(text, true) : std::string(text);
  if (std::fflush(stdout) != 0 || !write_all(STDOUT_FILENO, shown)) throw_errno("cannot write the output");
}

void erase_terminal_line() { write_all(STDERR_FILENO, "\r\x1b[K"); }

}  // namespace kettlecorn
