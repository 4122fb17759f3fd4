#include "sources/archive_reader.hpp"

#include <archive.h>
#include <fcntl.h>
#include <fmt/core.h>

#include "util/error.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {

ArchiveReader::ArchiveReader(const std::filesystem::path& file, uint64_t max_index_bytes)
    : size_(static_cast<int64_t>(std::filesystem::file_size(file))),
      file_(::open(file.c_str(), O_RDONLY | O_CLOEXEC)),
      max_index_bytes_(max_index_bytes),
      handle_(archive_read_new(), archive_read_free) {
  if (!file_) throw UserError("cannot read the archive: " + std::generic_category().message(errno));
  archive_read_support_format_zip_seekable(handle_.get());
  archive_read_support_format_tar(handle_.get());
  archive_read_support_filter_gzip(handle_.get());
  archive_read_set_read_callback(handle_.get(), on_read);
  archive_read_set_seek_callback(handle_.get(), on_seek);
  archive_read_set_skip_callback(handle_.get(), on_skip);
  archive_read_set_callback_data(handle_.get(), this);
  if (archive_read_open1(handle_.get()) != ARCHIVE_OK) fail();
}

ssize_t ArchiveReader::on_read(archive* handle, void* self, const void** data) {
  ArchiveReader& reader = *static_cast<ArchiveReader*>(self);
  *data = reader.block_.data();
  const ssize_t count = ::read(reader.file_.get(), reader.block_.data(), reader.block_.size());
  if (count < 0) archive_set_error(handle, errno, "%s", std::generic_category().message(errno).c_str());
  if (count > 0 && !reader.begun_) reader.index_bytes_ += count;
  return reader.index_bytes_ > reader.max_index_bytes_ ? -1 : count;
}

int64_t ArchiveReader::on_seek(archive* /*handle*/, void* self, int64_t offset, int whence) {
  const off_t place = ::lseek(static_cast<ArchiveReader*>(self)->file_.get(), offset, whence);
  return place < 0 ? ARCHIVE_FATAL : place;
}

// Never past the end, or a tar that was cut short would seem whole.
int64_t ArchiveReader::on_skip(archive* handle, void* self, int64_t bytes) {
  const int64_t left = static_cast<ArchiveReader*>(self)->size_ - on_seek(handle, self, 0, SEEK_CUR);
  return bytes > left || on_seek(handle, self, bytes, SEEK_CUR) < 0 ? 0 : bytes;
}

void ArchiveReader::fail() const {
  if (index_bytes_ > max_index_bytes_) {
    throw UserError("the archive's list of entries is larger than the limit of " + format_bytes(max_index_bytes_));
  }
  const char* cause = archive_error_string(handle_.get());
  throw UserError(fmt::format("not a readable zip, tar or tar.gz archive ({})", cause ? trim(cause) : "damaged"));
}

archive_entry* ArchiveReader::next() {
  archive_entry* entry = nullptr;
  const int status = archive_read_next_header(handle_.get(), &entry);
  begun_ = true;
  if (status == ARCHIVE_EOF) return nullptr;
  if (status != ARCHIVE_OK && status != ARCHIVE_WARN) fail();
  return entry;
}

size_t ArchiveReader::read(std::span<char> buffer) {
  const la_ssize_t count = archive_read_data(handle_.get(), buffer.data(), buffer.size());
  if (count < 0) fail();
  return count;
}

uint64_t ArchiveReader::position() const { return archive_filter_bytes(handle_.get(), 0); }

}  // namespace kettlecorn
