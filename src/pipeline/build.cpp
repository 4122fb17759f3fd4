#include "pipeline/build.hpp"

#include <fmt/core.h>

#include "dataset/summary.hpp"
#include "pipeline/agenda.hpp"
#include "pipeline/publish.hpp"
#include "pipeline/screen.hpp"
#include "pipeline/source_shares.hpp"
#include "util/disk.hpp"
#include "util/error.hpp"
#include "util/json.hpp"
#include "util/parallel.hpp"

namespace kettlecorn {
namespace {

constexpr int kInternalErrorsNamed = 5;
// A large U-Net takes about half as long as this many ordinary classes.
constexpr size_t kHeldBackForEachOtherJob = 40;

// A pair must hold at its task's own shapes. One that is right but mixed counts as verified, and strict rules then drop
// it.
RunOptions for_verifying(RunOptions options) {
  options.judge.shrink = false;
  if (options.judge.rules == Rules::Strict) options.judge.rules = Rules::Mixed;
  return options;
}

void process_classes(const BuildOptions& options, std::deque<Source> sources, Division division, Run& run,
                     Parser& parser, Screen& screen, Ledger& ledger, ShardLog& log) {
  const WorkerSettings& workers = options.run.workers;
  Stages stages(run, options.run, parser, options.tune);
  StatusLine status("classes", "verified");
  Fetcher fetcher(run.store().folder() / ".sources", run.store().scratch(),
                  read_pip_settings(workers.python.parent_path().parent_path()));
  Intake intake(std::move(sources), std::move(division), options.limit > 0 ? options.limit : INT64_MAX,
                std::move(fetcher), parser, ledger, log, status);
  std::atomic<int> internal_errors = 0;
  const auto begin_next = [&]() -> std::optional<Begun> {
    std::optional<Work> work = intake.next();
    if (!work) return std::nullopt;
    return stages.begin(std::move(*work));
  };
  const size_t few = kHeldBackForEachOtherJob * (options.run.threads - 1);
  Agenda agenda(begin_next, [&] { return intake.has_fewer_than(few); });
  const auto finish = [&](Begun& begun) {
    if (begun.task && !begun.reused) screen.start();
    stages.finish(begun);
    const ClassRecord& record = begun.record;
    if (record.drop && record.drop->reason == DropReason::InternalError) {
      if (is_disk_full(record.drop->message)) throw InternalError(record.drop->message);
      if (internal_errors++ < kInternalErrorsNamed) {
        status.note(fmt::format("{} in {}: internal error: {}", record.name, record.path, record.drop->message));
      }
    }
    if (!record.drop) screen.prepare(record);
    ledger.add(record);
    status.advance(!record.verified_on.empty(), begun.reused);
  };
  parallel_for(options.run.threads, options.run.threads, [&](size_t) {
    try {
      while (auto begun = agenda.next()) finish(*begun);
    } catch (...) {
      agenda.stop();
      intake.stop();
      throw;
    }
  });
  // A shard may have no source, or only bad ones, in a build that is sound.
  if (intake.sources_read() == 0 && options.shard.value_or(Shard()).count == 1)
    throw UserError("no source could be read");
}

}  // namespace

std::deque<Source> list_sources(const BuildOptions& options) {
  std::deque<Source> sources = expand_sources(options.sources);
  if (const fs::path& folder = options.synthetic_folder; !folder.empty()) {
    std::error_code ignored;
    const bool found = fs::is_directory(folder, ignored);
    sources.push_back({.kind = found ? Source::Kind::Tasks : Source::Kind::Invalid,
                       .label = folder.string(),
                       .location = found ? fs::canonical(folder).string() : "no such folder"});
  }
  if (sources.empty()) throw UserError("name a source, or give --synthetic-data-dir (see --help)");
  return sources;
}

std::string build_dataset(const BuildOptions& options, std::deque<Source> sources) {
  std::vector<SetTask> benchmark;
  if (!options.benchmark.empty()) benchmark = load_task_set(options.benchmark, options.run.workers);
  Run run(for_verifying(options.run));
  ShardLog log(run.store(), RunKind::Build, options.shard);
  Ledger ledger(run.store());
  Parser parser(options.run.workers);
  Screen screen(run, options.run, parser, benchmark, options.keep_benchmarks);
  SourceShares shares = share_sources(sources, options.limit, options.shard.value_or(Shard()));
  process_classes(options, std::move(sources), std::move(shares.division), run, parser, screen, ledger, log);
  if (Counts counts = ledger.count(); counts.classes > 0 && counts.dropped["internal_error"] == counts.classes) {
    throw InternalError("every class met an internal error; `kettlecorn doctor` may say why");
  }
  Json settings = run.describe();
  settings["rules"] = kRules.of(options.run.judge.rules);
  settings["exclude_tasks"] = describe_benchmark(options.benchmark, benchmark.size(), screen.traced());
  settings["keep_benchmarks"] = options.keep_benchmarks;
  settings["tuned"] = options.tune;
  if (options.shard) settings["shard"] = options.shard->name();
  if (!options.store_only) {
    screen.apply(ledger);
    publish_dataset(run.store(), ledger, options.run.workers, settings);
  }
  log.finish(shares.inputs, options.run.judge, settings);
  return describe_build(ledger);
}

}  // namespace kettlecorn
