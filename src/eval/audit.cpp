#include "eval/audit.hpp"

#include <fmt/core.h>

#include <deque>
#include <set>

#include "eval/audit_sheet.hpp"
#include "eval/earlier_verdicts.hpp"
#include "shard/record.hpp"
#include "store/row_ids.hpp"
#include "util/error.hpp"
#include "util/hash.hpp"
#include "util/json.hpp"
#include "util/ordered_output.hpp"
#include "util/parallel.hpp"
#include "util/status_line.hpp"
#include "util/text.hpp"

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

// The positions of the rows that the options ask for.
std::vector<int64_t> choose_rows(const AuditOptions& options, const RowIds& ids) {
  const Selection numbers("", ids.are_text() ? "" : options.uuids, Split::All);
  std::set<std::string_view> texts;
  if (ids.are_text() && !options.uuids.empty()) {
    for (const std::string_view uuid : split(options.uuids, ',')) texts.insert(trim(uuid));
  }
  std::vector<int64_t> chosen;
  for (int64_t row = 0; row < ids.size() && (options.limit == 0 || std::ssize(chosen) < options.limit); ++row) {
    if (texts.empty() ? numbers.has({.problem = ids.number(row)}) : texts.contains(ids.text(row)))
      chosen.push_back(row);
  }
  if (chosen.empty() && !options.uuids.empty())
    throw UserError(options.dataset.string() + " has no row with that uuid");
  return chosen;
}

ParquetReader& with_pairs(ParquetReader& reader) {
  for (const char* column : {"python_code", "triton_code"}) {
    if (!reader.has(column)) throw UserError(fmt::format("{} has no column {}", reader.path().string(), column));
  }
  return reader;
}

// Hands out the chosen rows, reading the file a batch at a time. Thread-safe.
class Rows {
 public:
  Rows(const AuditOptions& options, Shard shard)
      : shard_(shard),
        reader_(options.run.workers, options.dataset),
        ids_(with_pairs(reader_)),
        chosen_(choose_rows(options, ids_)) {}

  // This shard's, by number alone.
  std::vector<NamedTask> names() const {
    std::vector<NamedTask> names;
    for (int64_t job = shard_.id; job < std::ssize(chosen_); job += shard_.count)
      names.push_back({.problem = ids_.number(chosen_[job])});
    return names;
  }

  // Once all have been handed out:
  const std::string& digest() const { return digest_; }

  std::optional<Row> next() {
    const std::scoped_lock lock(mutex_);
    while (ready_.empty() && !ended_ && jobs_ < std::ssize(chosen_)) read_batch();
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
    const Json batch = reader_.next({"entry_point", "python_code", "triton_code"});
    ended_ = batch.empty();
    for (const Json& row : batch) {
      const int64_t position = position_++;
      if (jobs_ == std::ssize(chosen_) || chosen_[jobs_] != position) continue;
      const std::string name = audit_row_id(ids_.text(position), ids_.are_text(), text_of(row, "entry_point"));
      SetTask task = {{name, text_of(row, "python_code"), text_of(row, "entry_point")}, 0, ids_.number(position)};
      Candidate candidate = {name, text_of(row, "triton_code")};
      digest_ = hash_hex({digest_, name, task.task.source, candidate.source});
      if (jobs_ % shard_.count == shard_.id) ready_.push_back({jobs_, std::move(task), std::move(candidate)});
      ++jobs_;
    }
  }

  Shard shard_;
  ParquetReader reader_;
  RowIds ids_;
  std::vector<int64_t> chosen_;
  std::mutex mutex_;
  std::deque<Row> ready_;
  int64_t position_ = 0;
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
  const bool timing = run.judge().options().timing;
  const std::vector<NamedTask> names = rows.names();
  const Unnamed unnamed = options.prune ? Unnamed::Prune : options.shard ? Unnamed::Refuse : Unnamed::Keep;
  check_shard_folder(run.store(), RunKind::Audit, options.shard);
  const std::vector<LoggedTask> kept =
      choose_kept_verdicts(run.store(), RunKind::Audit, run.describe(), timing, names, unnamed);
  ShardLog part(run.store(), RunKind::Audit, options.shard);
  VerdictLog log(run.store(), RunKind::Audit, run.describe(), timing);
  AuditSheet sheet(options.json);
  {
    StatusLine status("rows", "correct");
    status.expect(std::ssize(names));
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
          output.add(row->job / shard.count, audit_line(task.name, task.source, row->candidate.source, verdict));
          status.advance(verdict.status == Status::Correct, reused);
        }
      } catch (...) {
        rows.stop();
        throw;
      }
    });
  }
  log.finish(kept);
  write_audit_file(run.store(), !kept.empty());
  part.finish(rows.digest(), options.run.judge, run.describe());
  return sheet.finish();
}

}  // namespace kettlecorn
