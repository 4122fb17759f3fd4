#include "eval/audit.hpp"

#include "eval/audit_output.hpp"
#include "eval/earlier_verdicts.hpp"
#include "run/shard_log.hpp"
#include "util/hash.hpp"
#include "util/ordered_output.hpp"
#include "util/status_line.hpp"

namespace kettlecorn {
namespace {

std::string name_of(const RowIds& ids, int64_t position, const Json& row) {
  return audit_row_id(ids.text(position), ids.are_text(), text_at(row, "entry_point"));
}

// Every row of the dataset; only those that this shard takes have a sample.
std::vector<NamedTask> names_of_rows(PairRows& rows) {
  std::vector<NamedTask> names;
  rows.scan({"entry_point", "python_code"}, rows.ids().size(), [&](int64_t position, const Json& row) {
    names.push_back({.id = name_of(rows.ids(), position, row),
                     .problem = rows.ids().number(position),
                     .code_digest = hash_hex({text_at(row, "python_code")})});
  });
  for (const int64_t position : rows.positions()) names.at(position).samples = {0};
  return names;
}

}  // namespace

int64_t audit_dataset(const AuditOptions& options) {
  const std::optional<Shard> shard = options.rows.shard;
  PairRows rows(options.rows, options.run.workers);
  Run run(rows.with_own_settings(options.run));
  const bool timing = run.judge().options().timing;
  // Listing the rows reads the whole dataset, so it is done only where there is an earlier audit to compare them with.
  const bool follows = !options.prune && read_last_finished(run.store(), RunKind::Audit);
  const std::vector<NamedTask> names = follows ? names_of_rows(rows) : std::vector<NamedTask>();
  const Unnamed unnamed = options.prune ? Unnamed::Prune : shard ? Unnamed::Refuse : Unnamed::Keep;
  check_shard_folder(run.store(), RunKind::Audit, shard);
  const std::vector<LoggedTask> kept =
      choose_kept_verdicts(run.store(), RunKind::Audit, run.describe(), timing, names, unnamed);
  ShardLog part(run.store(), RunKind::Audit, shard);
  VerdictLog log(run.store(), RunKind::Audit, run.describe(), timing);
  AuditPrinter printer(options.json);
  {
    StatusLine status("rows", "correct");
    status.expect(rows.count());
    OrderedOutput output([&](const std::string& line) { status.print(line); });
    rows.for_each(options.run.threads, [&](const PairRow& row) {
      const std::string name = name_of(rows.ids(), row.position, row.values);
      const Task task = {{name, 0, rows.ids().number(row.position)},
                         text_at(row.values, "python_code"),
                         text_at(row.values, "entry_point")};
      const Candidate candidate = {name, text_at(row.values, "triton_code")};
      const auto own =
          options.run.judge.precision_given ? std::nullopt : kPrecisions.find(text_at(row.values, "precision"));
      const auto [verdict, reused] = run.judge().judge(task, candidate, {.precision = own});
      if (!options.run.folder.empty()) {
        log.add_task(row.job, task, 1);
        log.add_verdict(row.job, row.job, 0, candidate.source(), verdict);
      }
      output.add(row.job / shard.value_or(Shard()).count,
                 printer.add(name, task.source(), candidate.source(), verdict));
      status.advance(verdict.status == Status::Correct, reused);
    });
  }
  log.finish(kept);
  write_audit_file(run.store(), !kept.empty());
  part.finish(rows.digest(), options.run.judge, run.describe());
  return printer.finish();
}

}  // namespace kettlecorn
