#include <fmt/core.h>

#include <array>
#include <unordered_map>

#include "dataset/row_origin.hpp"
#include "export/format.hpp"
#include "spec/split.hpp"
#include "store/row_ids.hpp"
#include "util/digest.hpp"
#include "util/error.hpp"
#include "util/json.hpp"
#include "util/records.hpp"

namespace kettlecorn::exporting {
namespace {

struct Audited {
  std::string entry_point;
  bool correct = false;
  bool pure = false;
  std::string python_sha256, triton_sha256;  // empty if the line has none
};

bool differs(const std::string& sha256, const std::string& code) {
  return !sha256.empty() && sha256 != sha256_of(code);
}

// By uuid, as text.
std::unordered_map<std::string, Audited> read_audit(const fs::path& path) {
  std::unordered_map<std::string, Audited> rows;
  if (path.empty()) return rows;
  for_each_record(fs::is_directory(path) ? path / "audit.jsonl" : path, [&](const Json& line, size_t) {
    const Json& uuid = line.at("uuid");
    rows[uuid.is_string() ? uuid.get<std::string>() : dump_json(uuid)] = {
        line.at("entry_point"), line.at("status") == "correct", line.at("pure") == true,
        line.value("python_sha256", ""), line.value("triton_sha256", "")};
  });
  return rows;
}

template <class T>
T value_or(const Json& row, const char* column, const T& otherwise) {
  return row.contains(column) && !row.at(column).is_null() ? row.at(column).get<T>() : otherwise;
}

class DatasetSource final : public Source {
 public:
  DatasetSource(const fs::path& file, const Options& options, bool solutions)
      : file_(file),
        audited_(!options.audit.empty()),
        audit_(read_audit(options.audit)),
        reader_(options.workers, file) {
    if (solutions) {
      columns_.insert(columns_.end(),
                      {"triton_code", "pure", "speedup", "verified_on", "precision", "mode", "backward"});
    }
    if (solutions && options.reasoning) columns_.emplace_back("plan");
    columns_.insert(columns_.end(), RowOrigin::kColumns.begin(), RowOrigin::kColumns.end());
    const auto require = [&](const char* column, const char* advice) {
      if (!reader_.has(column)) throw UserError(fmt::format("{} has no column {}: {}", file.string(), column, advice));
    };
    for (const char* column : {"python_code", "entry_point", "triton_code"})
      require(column, "it is not a dataset of pairs");
    if (options.permissive || !options.licences.empty()) require("licenses", "its licences are not known");
    if ((options.pure || options.rules == Rules::Strict) && !audited_ && !options.judge) {
      require("pure", "only the judge can tell, so leave out --no-judge");
    }
    if (options.reasoning)
      require("plan", "--reasoning takes it from there, and `build` writes it for the kernel writer's pairs");
    if (options.format->unit != Unit::Solution) {
      throw UserError(
          fmt::format("a dataset has one answer for each task, and --format {} needs more: run `trajectories` on it, "
                      "and export that folder",
                      options.format->name));
    }
    if (options.best > 0) throw UserError("--best is for a folder of a model's answers, and not for a dataset");
    ids_.emplace(reader_);
  }

  int64_t size() const override { return reader_.rows(); }

  std::optional<Entry> next() override {
    if (position_ == batch_.size()) {
      batch_ = reader_.next(columns_);
      position_ = 0;
    }
    if (batch_.empty()) return std::nullopt;
    try {
      Entry entry = entry_of(batch_[position_++]);
      ++number_;
      return entry;
    } catch (const Json::exception&) {
      throw UserError(fmt::format("{}: row {} has a value of the wrong type", file_.string(), number_));
    }
  }

 private:
  Entry entry_of(const Json& row) const {
    const auto text = [&](const char* column) { return value_or<std::string>(row, column, ""); };
    const std::string uuid = ids_->text(number_);
    RowOrigin origin = RowOrigin::of(row, *ids_, number_);
    Entry entry = {.task = std::move(origin.task),
                   .split_id = std::move(origin.split_id),
                   .licences = std::move(origin.licences),
                   .origin = std::move(origin.fields)};
    // Someone else's dataset may use these columns for another purpose, so they need not be text.
    entry.judge.precision = kPrecisions.find(text_at(row, "precision")).value_or(Precision::Fp32);
    entry.judge.mode = kModes.find(text_at(row, "mode")).value_or(Mode::Eval);
    entry.judge.backward = row.value("backward", Json()) == true;
    const bool is_built = !text_at(row, "verified_on").empty();
    // A build that wrote no `precision` kept KernelBench's tasks by default.
    entry.compared_with_benchmarks = is_built && !text_at(row, "precision").empty();
    Solution& solution = entry.solutions.emplace_back(Solution{text("triton_code"), value_or(row, "pure", false)});
    solution.reasoning = text_at(row, "plan");
    if (const double speedup = value_or(row, "speedup", 0.0); speedup > 0) solution.speedup = speedup;
    if (solution.code.empty() || entry.task.source().empty()) solution.fault = "malformed";
    solution.judged = is_built || audited_;
    if (!audited_) return entry;
    const auto found = audit_.find(uuid);
    if (found == audit_.end()) {
      solution.fault = "not_judged";
      solution.pure = false;
      return entry;
    }
    const Audited& audited = found->second;
    if (audited.entry_point != text("entry_point")) {
      throw UserError(fmt::format("--audit is about another dataset: its row {} is {}", uuid, audited.entry_point));
    }
    if (differs(audited.python_sha256, entry.task.source()) || differs(audited.triton_sha256, solution.code)) {
      throw UserError(fmt::format("--audit judged other code for row {}: audit this dataset again", uuid));
    }
    if (!audited.correct) solution.fault = "not_correct";
    solution.pure = audited.pure;
    return entry;
  }

  fs::path file_;
  bool audited_;
  std::unordered_map<std::string, Audited> audit_;
  ParquetReader reader_;
  std::optional<RowIds> ids_;
  std::vector<std::string> columns_ = {"python_code", "entry_point"};
  Json batch_ = Json::array();
  size_t position_ = 0;
  int64_t number_ = 0;
};

}  // namespace

std::unique_ptr<Source> open_dataset(const fs::path& file, const Options& options, bool solutions) {
  return std::make_unique<DatasetSource>(file, options, solutions);
}

}  // namespace kettlecorn::exporting
