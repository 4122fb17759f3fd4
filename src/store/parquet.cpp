#include "store/parquet.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "util/error.hpp"
#include "util/file_format.hpp"
#include "util/text.hpp"
#include "util/units.hpp"
#include "worker/call.hpp"

namespace kettlecorn {

struct ParquetRow {
  Json values;
  std::vector<std::string> files;
  KC_FIELDS(values, files)
};

namespace {

constexpr double kCallSeconds = 600;
constexpr size_t kBatchBytes = 4 << 20;

struct TableInfo {
  std::vector<std::string> columns;
  int64_t rows = 0;
  std::map<std::string, std::string> metadata;
  KC_FIELDS(columns, rows, metadata)
};

KC_CALL(kCreate, "parquet.create",
        void(fs::path folder, std::vector<std::string> files, std::vector<Column> columns,
             std::map<std::string, std::string> metadata));
KC_CALL(kAppend, "parquet.append", void(std::vector<ParquetRow> rows));
const WorkerCall<NoValue> kFinish("parquet.finish");
// Each part is where a file is, and its name within the table.
KC_CALL(kStartReading, "parquet.start_reading", TableInfo(std::vector<std::pair<fs::path, fs::path>> parts));
KC_CALL(kRead, "parquet.read", Json(std::vector<std::string> columns, int64_t count));
const WorkerCall<NoValue> kRewind("parquet.rewind");

void check_written(const CallStatus& reply) {
  if (reply.failure) throw InternalError("cannot write the Parquet files: " + one_line(reply.failure->describe()));
}

template <class Value>
Value value_read(const fs::path& file, CallResult<Value> reply) {
  if (!reply.failure) return std::move(reply).value();
  throw UserError(
      fmt::format("{} is not a readable Parquet file: {}", file.string(), one_line(reply.failure->message)));
}

std::vector<fs::path> parts_of(const fs::path& path) {
  if (is_plain_file(path)) return {path};
  if (!is_folder(path)) throw UserError(path.string() + ": no such file");
  std::vector<fs::path> parts = find_parquet_files(path);
  if (parts.empty()) throw UserError(path.string() + " holds no .parquet file");
  return parts;
}

// A download from a hub is a folder of links.
std::vector<fs::path> resolved(std::vector<fs::path> files) {
  for (fs::path& file : files) file = fs::canonical(file);
  return files;
}

}  // namespace

ParquetWriter::ParquetWriter(const WorkerSettings& settings, const fs::path& folder,
                             const std::vector<std::string>& files, const std::vector<Column>& columns,
                             const std::map<std::string, std::string>& metadata)
    : pool_(settings, {"parquet"}), worker_(pool_.spawn({.writable = {folder}})) {
  check_written(worker_.call(kCreate, {folder, files, columns, metadata}, kCallSeconds));
}

ParquetWriter::~ParquetWriter() = default;

void ParquetWriter::add(Json row, const std::vector<std::string>& files) {
  for (const Json& value : row) batch_bytes_ += value.is_string() ? value.get_ref<const std::string&>().size() : 8;
  batch_.push_back({std::move(row), files});
  if (batch_bytes_ >= kBatchBytes) flush();
}

void ParquetWriter::flush() {
  check_written(worker_.call(kAppend, {std::exchange(batch_, {})}, kCallSeconds));
  batch_bytes_ = 0;
}

void ParquetWriter::finish() {
  flush();
  check_written(worker_.call(kFinish, {}, kCallSeconds));
}

std::vector<fs::path> find_parquet_files(const fs::path& folder) {
  std::error_code error;
  for (const fs::path& ours : {folder / "datasets", folder}) {
    if (fs::exists(ours / "scrape_dataset.parquet", error) && fs::exists(ours / "dataset.parquet", error)) {
      return {ours / "dataset.parquet"};
    }
  }
  std::vector<fs::path> files;
  for (fs::recursive_directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    const std::string name = to_lower(it->path().filename().string());
    if (name.starts_with('.') || name.starts_with('_')) {
      it.disable_recursion_pending();
    } else if (name.ends_with(".parquet") && !it->is_directory(error)) {
      files.push_back(it->path());
      if (error) break;
    }
  }
  if (error) throw UserError(fmt::format("cannot read all of {}: {}", folder.string(), error.message()));
  std::ranges::sort(files, [](const fs::path& a, const fs::path& b) { return ::strverscmp(a.c_str(), b.c_str()) < 0; });
  return files;
}

ParquetReader::ParquetReader(const WorkerSettings& settings, fs::path file)
    : file_(std::move(file)),
      parts_(parts_of(file_)),
      pool_(settings, {"parquet"}),
      worker_(pool_.spawn({.readable = resolved(parts_)})) {
  std::vector<std::pair<fs::path, fs::path>> named;
  for (const fs::path& part : parts_) {
    if (const std::string format = name_format(part); !format.empty() && read_start(part, 4) != "PAR1") {
      throw UserError(fmt::format("{} is {}, not Parquet", part.string(), format));
    }
    named.emplace_back(fs::canonical(part), part.lexically_relative(file_));
  }
  TableInfo table = value_read(file_, worker_.call(kStartReading, {named}, kCallSeconds));
  columns_ = std::move(table.columns);
  rows_ = table.rows;
  const auto format = parse_integer(table.metadata[kDatasetFormatKey]).value_or(0);
  ours_ = format > 0;
  if (format > kDatasetFormat) {
    throw UserError(fmt::format("{} is in dataset format {}, and this release reads up to {}: upgrade Kettlecorn",
                                file_.string(), format, kDatasetFormat));
  }
}

bool ParquetReader::has(const std::string& column) const { return std::ranges::count(columns_, column) > 0; }

Json ParquetReader::next(const std::vector<std::string>& columns, int64_t count) {
  std::vector<std::string> present = columns;
  std::erase_if(present, [this](const std::string& column) { return !has(column); });
  return value_read(file_, worker_.call(kRead, {present, count}, kCallSeconds));
}

void ParquetReader::rewind() { value_read(file_, worker_.call(kRewind, {}, kCallSeconds)); }

}  // namespace kettlecorn
