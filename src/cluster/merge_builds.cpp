#include <fmt/core.h>

#include <algorithm>

#include "build/publish.hpp"
#include "cluster/joined_ledger.hpp"
#include "cluster/merge.hpp"
#include "dataset/earlier_build.hpp"
#include "dataset/row_filter.hpp"
#include "dataset/summary.hpp"
#include "util/error.hpp"
#include "util/json.hpp"
#include "util/parallel.hpp"

namespace kettlecorn {
namespace {

// Without a benchmark of its own, the merge keeps the shards' exclusions, which must then be the same in all.
void check_exclusions(const Parts& parts, const Json& wanted) {
  for (const std::vector<Part>& run : parts.runs) {
    for (const Part& part : run) {
      if (Json::parse(part.record.settings).at("exclude_tasks") == wanted) continue;
      throw UserError(fmt::format("{} and {} did not exclude the same benchmark: give merge --exclude-tasks",
                                  parts.runs[0][0].folder.string(), part.folder.string()));
    }
  }
}

// A build whose settings do not say has kept them.
bool all_kept_benchmarks(const Parts& parts) {
  return std::ranges::all_of(parts.runs, [](const std::vector<Part>& run) {
    return std::ranges::all_of(
        run, [](const Part& part) { return Json::parse(part.record.settings).value("keep_benchmarks", true); });
  });
}

// The shards have stored their rows' features, but under other keys if their software differs from this machine's.
void prepare_rows(Ledger& ledger, RowFilter& filter, int threads) {
  constexpr size_t kRowsAtOnce = 1024;
  std::vector<ClassRecord> rows;
  const auto prepare = [&] {
    parallel_for(rows.size(), threads, [&](size_t index) { filter.prepare(rows[index]); });
    rows.clear();
  };
  ledger.for_each_by_priority([&](const ClassRecord& record) {
    rows.push_back(record);
    if (rows.size() == kRowsAtOnce) prepare();
  });
  prepare();
}

}  // namespace

std::string merge_builds(const Parts& parts, Run& run, const MergeOptions& options) {
  Json settings = Json::parse(parts.settings);
  std::vector<Task> benchmark;
  if (options.benchmark.empty()) {
    check_exclusions(parts, settings.at("exclude_tasks"));
  } else {
    benchmark = load_task_set(options.benchmark, options.run.workers);
  }
  const bool all_kept = all_kept_benchmarks(parts);
  const bool keep_excluded = benchmark.empty() && !settings.at("exclude_tasks").is_null();
  if (options.keep_benchmarks && !all_kept && keep_excluded) {
    throw UserError(
        "the shards excluded KernelBench and another set: with --keep-benchmarks, give --exclude-tasks too");
  }
  const bool keep_benchmarks = options.keep_benchmarks || all_kept;
  settings["keep_benchmarks"] = keep_benchmarks;
  const JoinedLedger joined(parts, options.partial);

  Store& store = run.store();
  EarlierBuild earlier_build(store, options.run.workers);
  ShardLog log(store, RunKind::Build, std::nullopt);
  Ledger ledger(store);
  joined.copy(store, ledger, log, keep_excluded);
  if (!options.prune) {
    earlier_build.refuse_unreached_rows();  // to keep them would take judging them under the parts' options
    earlier_build.refuse_failed_rows();
  }
  store.settle_seed(settings.at("seed").get<uint64_t>());

  Parser parser(options.run.workers);
  RowFilter filter(run, options.run, parser, benchmark, keep_benchmarks);
  prepare_rows(ledger, filter, options.run.threads);
  filter.apply(ledger);
  if (!benchmark.empty()) {
    const Json earlier = settings.at("exclude_tasks");
    settings["exclude_tasks"] = describe_benchmark(options.benchmark, benchmark.size(), filter.traced());
    if (!earlier.is_null() && earlier != settings["exclude_tasks"]) {
      fmt::print(stderr, "kettlecorn: --exclude-tasks takes the place of the shards' {}\n", earlier.at("set").dump());
    }
  }
  if (const int64_t missing = parts.missing + joined.incomplete_shards(); missing > 0) {
    settings["missing_shards"] = missing;
  }
  publish_dataset(store, ledger, options.run.workers, settings);
  log.finish("merged", options.run.judge, settings);
  earlier_build.discard();
  return describe_build(ledger);
}

}  // namespace kettlecorn
