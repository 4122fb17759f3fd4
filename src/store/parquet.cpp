#include "store/parquet.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "util/error.hpp"
#include "util/file_format.hpp"
#include "util/json.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

constexpr double kCallSeconds = 600;
constexpr size_t kBatchBytes = 4 << 20;

std::vector<fs::path> parts_of(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_regular_file(path, ignored)) return {path};
  if (!fs::is_directory(path, ignored)) throw UserError(path.string() + ": no such file");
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
    : pool_(settings, {"parquet"}),
      worker_(pool_.spawn({.writable = {folder}})),
      batch_(std::make_unique<Json>(Json::array())) {
  Json types = Json::object();
  for (const Column& column : columns) types[column.name] = column.type;
  call("parquet.create", {{"folder", folder.string()}, {"files", files}, {"types", types}, {"metadata", metadata}});
}

ParquetWriter::~ParquetWriter() = default;

void ParquetWriter::call(const char* method, const Json& arguments) {
  const Reply reply = worker_.call(method, arguments, kCallSeconds);
  if (reply.failure) throw InternalError("cannot write the Parquet files: " + one_line(reply.failure->describe()));
}

void ParquetWriter::add(Json row, const std::vector<std::string>& files) {
  for (const Json& value : row) batch_bytes_ += value.is_string() ? value.get_ref<const std::string&>().size() : 8;
  batch_->push_back({{"values", std::move(row)}, {"files", files}});
  if (batch_bytes_ >= kBatchBytes) flush();
}

void ParquetWriter::flush() {
  call("parquet.append", {{"rows", std::exchange(*batch_, Json::array())}});
  batch_bytes_ = 0;
}

void ParquetWriter::finish() {
  flush();
  call("parquet.finish", Json::object());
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
  Json parts = Json::array();
  for (const fs::path& part : parts_) {
    if (const std::string format = name_format(part); !format.empty() && read_start(part, 4) != "PAR1") {
      throw UserError(fmt::format("{} is {}, not Parquet", part.string(), format));
    }
    parts.push_back({{"path", fs::canonical(part).string()}, {"name", part.lexically_relative(file_).string()}});
  }
  const Json facts = call("parquet.start_reading", {{"parts", parts}});
  facts.at("columns").get_to(columns_);
  rows_ = facts.at("rows");
  const auto format = parse_integer(facts.at("metadata").value(kDatasetFormatKey, "")).value_or(0);
  ours_ = format > 0;
  if (format > kDatasetFormat) {
    throw UserError(fmt::format("{} is in dataset format {}, and this release reads up to {}: upgrade Kettlecorn",
                                file_.string(), format, kDatasetFormat));
  }
}

Json ParquetReader::call(const char* method, const Json& arguments) {
  const Reply reply = worker_.call(method, arguments, kCallSeconds);
  if (!reply.failure) return reply.value();
  throw UserError(
      fmt::format("{} is not a readable Parquet file: {}", file_.string(), one_line(reply.failure->message)));
}

bool ParquetReader::has(const std::string& column) const { return std::ranges::count(columns_, column) > 0; }

Json ParquetReader::next(const std::vector<std::string>& columns, int64_t count) {
  std::vector<std::string> present = columns;
  std::erase_if(present, [this](const std::string& column) { return !has(column); });
  return call("parquet.read", {{"columns", present}, {"count", count}});
}

void ParquetReader::rewind() { call("parquet.rewind", Json::object()); }

}  // namespace kettlecorn
