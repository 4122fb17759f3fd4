#include <fmt/core.h>

#include <map>

#include "cluster/merge.hpp"
#include "eval/audit_output.hpp"
#include "eval/earlier_verdicts.hpp"
#include "store/batch.hpp"
#include "util/hash.hpp"
#include "util/json.hpp"
#include "util/transformed.hpp"

namespace kettlecorn {
namespace {

struct RunOutline {
  bool timing = false;
  std::vector<int> ks;
  std::map<int64_t, NamedTask> tasks;  // by number
};

RunOutline outline_of(const Parts& parts) {
  RunOutline whole;
  for (const Part& part : parts.runs.front()) {
    StoreSnapshot from(part.folder);
    part.confirm(from);
    const LoggedRun run = read_verdict_log(from, parts.kind);
    whole.timing |= run.timing;
    whole.ks = run.ks;
    for (const LoggedTask& task : run.tasks) {
      NamedTask& named =
          whole.tasks.try_emplace(task.number, NamedTask{task.id, task.level, task.problem}).first->second;
      for (const LoggedAnswer& answer : task.answers) named.samples.insert(answer.sample);
      if (parts.kind == RunKind::Audit) named.code_digest = hash_hex({logged_code(from, parts.kind, task)});
    }
  }
  return whole;
}

struct Joined {
  LoggedRun run;  // the shards' verdicts
  std::vector<LoggedTask> kept;
};

// Makes the store's log that of the whole run.
Joined join_logs(const Parts& parts, RunOutline whole, Store& store, bool prune) {
  const Json settings = Json::parse(parts.settings);
  const auto named = transformed(whole.tasks, [](const auto& entry) { return entry.second; });
  std::vector<LoggedTask> kept =
      choose_kept_verdicts(store, parts.kind, settings, whole.timing, named, prune ? Unnamed::Prune : Unnamed::Keep);

  store.settle_seed(settings.at("seed").get<uint64_t>());
  VerdictLog log(store, parts.kind, settings, whole.timing, whole.ks);
  for (const Part& part : parts.runs.front()) {
    StoreSnapshot from(part.folder);
    part.confirm(from);
    copy_results(from, store);
    Batch batch(store.database());
    for (const LoggedTask& task : read_verdict_log(from, parts.kind).tasks) {
      if (const auto first = whole.tasks.extract(task.number)) {
        log.add_task(task.number, {{task.id, task.level, task.problem}, logged_code(from, parts.kind, task)},
                     std::ssize(first.mapped().samples));
      }
      for (const LoggedAnswer& answer : task.answers) {
        log.add_verdict(answer.number, task.number, answer.sample, logged_code(from, parts.kind, answer),
                        answer.verdict);
        if (answer.harness) log.add_harness_verdict(answer.number, *answer.harness);
        batch.count();
      }
    }
    batch.finish();
  }
  LoggedRun run = log.read();
  log.finish(kept);
  return {std::move(run), std::move(kept)};
}

}  // namespace

EvalReport merge_evals(const Parts& parts, Store& store, const MergeOptions& options) {
  RunOutline whole = outline_of(parts);
  std::vector<TaskOrigin> tasks;
  tasks.reserve(whole.tasks.size());
  for (const auto& [number, task] : whole.tasks) tasks.push_back({task.id, task.level, task.problem});
  const std::optional<Scoring> compared = read_compared(options.compare, options.run.folder, tasks);
  const auto [run, kept] = join_logs(parts, std::move(whole), store, options.prune);
  return summarise_eval(run, kept, compared, store, options.run.folder);
}

int64_t merge_audits(const Parts& parts, Store& store, const MergeOptions& options) {
  const auto [run, kept] = join_logs(parts, outline_of(parts), store, options.prune);
  write_audit_file(store, !kept.empty());
  AuditPrinter printer(options.json);
  StoreSnapshot joined(store.folder());
  for (const LoggedTask& task : run.tasks) {
    const LoggedAnswer& answer = task.answers.at(0);
    fmt::print("{}", printer.add(task.id, logged_code(joined, run.kind, task), logged_code(joined, run.kind, answer),
                                 answer.verdict));
  }
  return printer.finish();
}

}  // namespace kettlecorn
