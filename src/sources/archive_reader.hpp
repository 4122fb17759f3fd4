#pragma once

#include <array>
#include <clocale>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

#include "util/fd.hpp"

struct archive;
struct archive_entry;

namespace kettlecorn {

// The entries of a zip or tar archive, which may be gzipped. Throws a UserError if it is damaged.
class ArchiveReader {
 public:
  // libarchive holds a zip's whole index in memory before it gives the first entry, so `max_index_bytes` limits that.
  ArchiveReader(const std::filesystem::path& file, uint64_t max_index_bytes);
  ArchiveReader(const ArchiveReader&) = delete;
  ArchiveReader& operator=(const ArchiveReader&) = delete;

  // Null after the last.
  archive_entry* next();
  // The next bytes of that entry; zero at its end.
  size_t read(std::span<char> buffer);
  // How far into the archive it is, after gzip and with the entries' headers.
  uint64_t position() const;

 private:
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

  static ssize_t on_read(archive* handle, void* self, const void** data);
  static int64_t on_seek(archive* handle, void* self, int64_t offset, int whence);
  static int64_t on_skip(archive* handle, void* self, int64_t bytes);
  [[noreturn]] void fail() const;

  Utf8Locale locale_;
  int64_t size_;
  Fd file_;
  uint64_t max_index_bytes_;
  uint64_t index_bytes_ = 0;  // all that was read before the first entry
  bool begun_ = false;
  std::array<char, 1 << 16> block_{};
  std::unique_ptr<archive, int (*)(archive*)> handle_;
};

}  // namespace kettlecorn
