#include "sources/archive.hpp"

#include <archive_entry.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <optional>
#include <set>

#include "sources/archive_reader.hpp"
#include "sources/licence.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

bool is_wanted(const fs::path& path) {
  static const std::set<std::string> extensions = {".cfg", ".ini",  ".json", ".md",   ".py", ".pyx",
                                                   ".rst", ".toml", ".txt",  ".yaml", ".yml"};
  const std::string name = path.filename().string();
  if (name.starts_with("._") || *path.begin() == "__MACOSX") return false;  // what macOS adds beside each file
  return extensions.contains(to_lower(path.extension().string())) || name == "README" || name == ".gitmodules" ||
         states_licence(path);
}

fs::path checked_path(std::string name, const SourceLimits& limits) {
  if (name.size() > limits.name_bytes) {
    throw UserError(fmt::format("an entry's path is longer than the limit of {} bytes", limits.name_bytes));
  }
  std::ranges::replace(name, '\\', '/');
  fs::path path;
  uint64_t depth = 0;
  for (const fs::path& part : fs::path(name)) {
    if (part == ".." || part.is_absolute()) {
      throw UserError(fmt::format("the entry '{}' points outside the archive", name));
    }
    if (part == "." || part.empty()) continue;
    if (depth++ > limits.depth) {
      throw UserError(fmt::format("an entry is nested deeper than the limit of {} folders", limits.depth));
    }
    path /= part;
  }
  return path;
}

class Unpacker {
 public:
  Unpacker(const fs::path& file, fs::path folder, const SourceLimits& limits)
      : folder_(std::move(folder)), limits_(limits), reader_(file, limits.index_bytes) {}

  std::vector<std::string> run() {
    for (uint64_t count = 1; archive_entry* entry = reader_.next(); ++count) {
      if (count > limits_.entries) {
        throw UserError(fmt::format("the archive has more than the limit of {} entries", limits_.entries));
      }
      uint64_t with_headers = 0;  // which can be far larger than the entries
      charge(with_headers, reader_.position(), limits_.unpacked_bytes, "");
      unpack(entry);
    }
    return std::move(notes_);
  }

 private:
  static void charge(uint64_t& used, uint64_t bytes, uint64_t limit, const char* what) {
    if (bytes > limit - used) {
      throw UserError(fmt::format("the archive unpacks to more than the limit of {}{}", format_bytes(limit), what));
    }
    used += bytes;
  }

  void unpack(archive_entry* entry) {
    const auto size = static_cast<uint64_t>(std::max<int64_t>(archive_entry_size(entry), 0));
    charge(unpacked_, size, limits_.unpacked_bytes, "");
    const char* name = archive_entry_pathname(entry);
    const fs::path path = checked_path(name != nullptr ? name : "", limits_);
    if (path.empty() || archive_entry_filetype(entry) == AE_IFDIR || !is_wanted(path)) return;
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) != nullptr) {
      note(path, "links and special files in an archive are not followed");
    } else if (const auto text = size > limits_.file_bytes ? std::nullopt : read_entry()) {
      write(path, *text);
    } else {
      note(path, fmt::format("larger than the limit of {} for one file", format_bytes(limits_.file_bytes)));
    }
  }

  void note(const fs::path& path, const std::string& why) {
    if (path.extension() == ".py") notes_.push_back(fmt::format("{}: {}", path.string(), why));
  }

  // Counts what comes out, because a header may understate it.
  std::optional<std::string> read_entry() {
    std::string text;
    std::array<char, 1 << 16> buffer{};
    while (text.size() <= limits_.file_bytes) {
      const size_t got = reader_.read(buffer);
      if (got == 0) return text;
      charge(kept_, got, limits_.kept_bytes, " of text files");
      text.append(buffer.data(), got);
    }
    return std::nullopt;
  }

  std::error_code make_folders(const fs::path& inner) {
    if (inner.empty() || is_folder(folder_ / inner)) return {};
    if (++folders_ > limits_.entries) {
      throw UserError(fmt::format("the archive has more than the limit of {} folders", limits_.entries));
    }
    std::error_code error = make_folders(inner.parent_path());
    if (!error) fs::create_directory(folder_ / inner, error);
    return error;
  }

  void write(const fs::path& path, const std::string& text) {
    std::error_code error = make_folders(path.parent_path());
    if (!error) {
      std::ofstream out(folder_ / path, std::ios::binary);
      if (out.write(text.data(), static_cast<std::streamsize>(text.size())).flush()) return;
      error.assign(errno, std::generic_category());
    }
    throw UserError(fmt::format("cannot unpack '{}': {}", path.string(), error.message()));
  }

  fs::path folder_;
  SourceLimits limits_;
  ArchiveReader reader_;
  uint64_t folders_ = 0;
  uint64_t unpacked_ = 0;
  uint64_t kept_ = 0;
  std::vector<std::string> notes_;
};

}  // namespace

std::vector<std::string> unpack_archive(const fs::path& archive, const fs::path& folder, const SourceLimits& limits) {
  if (fs::file_size(archive) > limits.archive_bytes) {
    throw UserError(fmt::format("the archive is larger than the limit of {}", format_bytes(limits.archive_bytes)));
  }
  fs::create_directories(folder);
  return Unpacker(archive, folder, limits).run();
}

}  // namespace kettlecorn
