#include "util/text_file.hpp"

#include <fmt/core.h>

#include <array>
#include <fstream>

#include "util/encoding.hpp"
#include "util/error.hpp"
#include "util/units.hpp"

namespace kettlecorn {

std::string read_limited(const std::filesystem::path& file, uint64_t max_bytes) {
  std::ifstream in(file, std::ios::binary);
  std::string bytes;
  for (std::array<char, 1 << 16> chunk{}; in && bytes.size() <= max_bytes;) {
    in.read(chunk.data(), chunk.size());
    bytes.append(chunk.data(), in.gcount());
  }
  if (bytes.size() > max_bytes) {
    throw UserError(fmt::format("{} is larger than the limit of {}", file.string(), format_bytes(max_bytes)));
  }
  if (!in.eof()) {
    const std::string cause = std::generic_category().message(errno);
    throw UserError(fmt::format("cannot read {}: {}", file.string(), cause));
  }
  return bytes;
}

std::string text_of_file(const std::filesystem::path& file, std::string_view bytes) {
  try {
    return decode_text(bytes);
  } catch (const UserError& error) {
    throw UserError(fmt::format("{}: {}", file.string(), error.what()));
  }
}

std::string read_text_file(const std::filesystem::path& file, uint64_t max_bytes) {
  return text_of_file(file, read_limited(file, max_bytes));
}

}  // namespace kettlecorn
