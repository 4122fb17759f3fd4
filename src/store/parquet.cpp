#include "store/parquet.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/error.hpp"
#include "util/json.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

constexpr double kCallSeconds = 600;
constexpr size_t kBatchBytes = 4 << 20;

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

ParquetReader::ParquetReader(const WorkerSettings& settings, fs::path file)
    : file_(std::move(file)), pool_(settings, {"parquet"}), worker_([this] {
        std::error_code ignored;
        if (!fs::is_regular_file(file_, ignored)) throw UserError(file_.string() + ": no such file");
        return pool_.spawn({.readable = {fs::canonical(file_)}});
      }()) {
  const Json facts = call("parquet.start_reading", {{"path", fs::canonical(file_).string()}});
  facts.at("columns").get_to(columns_);
  rows_ = facts.at("rows");
  const auto format = parse_integer(facts.at("metadata").value(kDatasetFormatKey, "")).value_or(0);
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

Json ParquetReader::next(const std::vector<std::string>& columns) {
  std::vector<std::string> present = columns;
  std::erase_if(present, [this](const std::string& column) { return !has(column); });
  return call("parquet.read", {{"columns", present}});
}

}  // namespace kettlecorn
