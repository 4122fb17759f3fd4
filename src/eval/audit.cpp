#include "eval/audit.hpp"

#include <fmt/core.h>

#include <deque>

#include "eval/audit_sheet.hpp"
#include "judge/verdict_log.hpp"
#include "shard/record.hpp"
#include "store/parquet.hpp"
#include "util/error.hpp"
#include "util/hash.hpp"
#include "util/json.hpp"
#include "util/ordered_output.hpp"
#include "util/parallel.hpp"
#include "util/status_line.hpp"

namespace kettlecorn {
namespace {

struct Row {
  int64_t job = 0;  // among the chosen rows, whichever shard takes them
  SetTask task;
  Candidate candidate;
};

std::string text_of(const Json& row, const char* column) {
  const auto found = row.find(column);
  return found != row.end() && found->is_string() ? found->get<std::string>() : "";
}

// Hands out the chosen rows, reading the file a batch at a time. Thread-safe.
class Rows {
 public:
  Rows(const AuditOptions& options, Shard shard)
      : options_(options), shard_(shard), reader_(options.run.workers, options.dataset) {
    for (const char* column : {"python_code", "triton_code"}) {
      if (!reader_.has(column)) throw UserError(fmt::format("{} has no column {}", options.dataset.string(), column));
    }
  }

  int64_t expected() const {
    return std::min({reader_.rows(), options_.rows.most_problems(), options_.limit > 0 ? options_.limit : INT64_MAX});
  }

  // Once all have been handed out:
  int64_t chosen() const { return jobs_; }
  const std::string& digest() const { return digest_; }

  std::optional<Row> next() {
    const std::scoped_lock lock(mutex_);
    while (ready_.empty() && !ended_ && jobs_ < expected()) read_batch();
    if (ready_.empty()) return std::nullopt;
    Row row = std::move(ready_.front());
    ready_.pop_front();
    return row;
  }

  void stop() {
    const std::scoped_lock lock(mutex_);
    ended_ = true;
    ready_.clear();
  }

 private:
  void read_batch() {
    const Json batch = reader_.next({"uuid", "entry_point", "python_code", "triton_code"});
    ended_ = batch.empty();
    for (const Json& row : batch) {
      const int64_t uuid = row.value("uuid", Json()).is_number_integer() ? row.at("uuid").get<int64_t>() : number_;
      ++number_;
      const std::string name = fmt::format("{}_{}", uuid, text_of(row, "entry_point"));
      SetTask task = {{name, text_of(row, "python_code"), text_of(row, "entry_point")}, 0, uuid};
      if (!options_.rows.has(task) || jobs_ == expected()) continue;
      Candidate candidate = {name, text_of(row, "triton_code")};
      digest_ = hash_hex({digest_, name, task.task.source, candidate.source});
      if (jobs_ % shard_.count == shard_.id) ready_.push_back({jobs_, std::move(task), std::move(candidate)});
      ++jobs_;
    }
  }

  const AuditOptions& options_;
  Shard shard_;
  ParquetReader reader_;
  std::mutex mutex_;
  std::deque<Row> ready_;
  int64_t number_ = 0;
  int64_t jobs_ = 0;
  std::string digest_;
  bool ended_ = false;
};

// A pair is made for one precision and one mode, which its row names.
RunOptions for_dataset(RunOptions options, const fs::path& dataset) {
  ParquetReader reader(options.workers, dataset);
  if (!reader.has("precision") || !reader.has("mode") || reader.rows() == 0) return options;
  const Json first = reader.next({"precision", "mode"}).at(0);
  JudgeOptions& judge = options.judge;
  if (!judge.precision_given) judge.precision = kPrecisions.find(text_of(first, "precision")).value_or(judge.precision);
  if (text_of(first, "mode") == kModes.of(Mode::Train)) judge.mode = Mode::Train;
  return options;
}

}  // namespace

int64_t audit_dataset(const AuditOptions& options) {
  const Shard shard = options.shard.value_or(Shard());
  Rows rows(options, shard);
  Run run(for_dataset(options.run, options.dataset));
  ShardLog part(run.store(), RunKind::Audit, options.shard);
  VerdictLog log(run.store(), RunKind::Audit, run.describe(), run.judge().options().timing);
  AuditSheet sheet(run.store(), options.json);
  {
    StatusLine status("rows", "correct");
    status.expect((rows.expected() + shard.count - 1 - shard.id) / shard.count);
    OrderedOutput output([&](const std::string& line) { status.print(sheet.add(line)); });
    parallel_for(options.run.threads, options.run.threads, [&](size_t) {
      try {
        while (const auto row = rows.next()) {
          const auto [verdict, reused] = run.judge().judge(row->task.task, row->candidate);
          if (!options.run.folder.empty()) {
            log.add_task(row->job, row->task, 1);
            log.add_verdict(row->job, row->job, 0, row->candidate.source, verdict);
          }
          const Task& task = row->task.task;
          output.add(row->job / shard.count,
                     audit_line(row->task.problem, task.entry_point, task.source, row->candidate.source, verdict));
          status.advance(verdict.status == Status::Correct, reused);
        }
      } catch (...) {
        rows.stop();
        throw;
      }
    });
  }
  if (rows.chosen() == 0 && options.rows.most_problems() < INT64_MAX)
    throw UserError(options.dataset.string() + " has no row with that uuid");
  const int64_t unjudged = sheet.finish();
  log.finish();
  part.finish(rows.digest(), options.run.judge, run.describe());
  return unjudged;
}

}  // namespace kettlecorn
