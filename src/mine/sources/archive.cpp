#include "mine/sources/archive.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <clocale>
#include <fstream>
#include <memory>
#include <set>

#include "mine/sources/licence.hpp"
#include "util/error.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

namespace fs = std::filesystem;

// libarchive converts names to the thread's locale, and loses those that the default "C" cannot spell.
class Utf8Locale {
 public:
  Utf8Locale() : utf8_(newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr)), previous_(uselocale(utf8_)) {}
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() {
    uselocale(previous_);
    if (utf8_ != nullptr) freelocale(utf8_);
  }

 private:
  locale_t utf8_;
  locale_t previous_;
};

bool is_wanted(const fs::path& path) {
  static const std::set<std::string> extensions = {".cfg", ".ini",  ".json", ".md",   ".py",
                                                   ".rst", ".toml", ".txt",  ".yaml", ".yml"};
  const std::string name = path.filename().string();
  if (name.starts_with("._") || *path.begin() == "__MACOSX") return false;  // what macOS adds beside each file
  return extensions.contains(to_lower(path.extension().string())) || name == "README" || states_licence(path);
}

fs::path checked_path(std::string name, const SourceLimits& limits) {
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
      : folder_(std::move(folder)), limits_(limits), reader_(archive_read_new(), archive_read_free) {
    archive_read_support_format_zip_seekable(reader_.get());
    archive_read_support_format_tar(reader_.get());
    archive_read_support_filter_gzip(reader_.get());
    if (archive_read_open_filename(reader_.get(), file.c_str(), 1 << 16) != ARCHIVE_OK) fail();
  }

  std::vector<std::string> run() {
    archive_entry* entry = nullptr;
    for (uint64_t count = 1;; ++count) {
      const int status = archive_read_next_header(reader_.get(), &entry);
      if (status == ARCHIVE_EOF) return std::move(notes_);
      if (status != ARCHIVE_OK && status != ARCHIVE_WARN) fail();
      if (count > limits_.entries) {
        throw UserError(fmt::format("the archive has more than the limit of {} entries", limits_.entries));
      }
      unpack(entry);
    }
  }

 private:
  [[noreturn]] void fail() const {
    const char* cause = archive_error_string(reader_.get());
    throw UserError(fmt::format("not a readable zip, tar or tar.gz archive ({})", cause ? trim(cause) : "damaged"));
  }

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
      const la_ssize_t got = archive_read_data(reader_.get(), buffer.data(), buffer.size());
      if (got < 0) fail();
      if (got == 0) return text;
      charge(kept_, static_cast<uint64_t>(got), limits_.kept_bytes, " of text files");
      text.append(buffer.data(), static_cast<size_t>(got));
    }
    return std::nullopt;
  }

  void write(const fs::path& path, const std::string& text) const {
    std::error_code error;
    fs::create_directories((folder_ / path).parent_path(), error);
    if (!error) {
      std::ofstream out(folder_ / path, std::ios::binary);
      if (out.write(text.data(), static_cast<std::streamsize>(text.size())).flush()) return;
      error.assign(errno, std::generic_category());
    }
    throw UserError(fmt::format("cannot unpack '{}': {}", path.string(), error.message()));
  }

  fs::path folder_;
  SourceLimits limits_;
  Utf8Locale locale_;
  std::unique_ptr<archive, int (*)(archive*)> reader_;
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
