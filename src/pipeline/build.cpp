#include "pipeline/build.hpp"

#include <fmt/core.h>

#include "dataset/card.hpp"
#include "dataset/files.hpp"
#include "dataset/summary.hpp"
#include "pipeline/screen.hpp"
#include "pipeline/stages.hpp"
#include "util/disk.hpp"
#include "util/error.hpp"
#include "util/json.hpp"
#include "util/parallel.hpp"

namespace kettlecorn {
namespace {

constexpr int kInternalErrorsNamed = 5;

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

// A pair must hold at its task's own shapes. One that is right but mixed counts as verified, and strict rules then drop
// it.
RunOptions for_verifying(RunOptions options) {
  options.judge.shrink = false;
  if (options.judge.rules == Rules::Strict) options.judge.rules = Rules::Mixed;
  return options;
}

void process_classes(const BuildOptions& options, std::deque<Source> sources, Run& run, Parser& parser, Screen& screen,
                     Ledger& ledger) {
  const WorkerSettings& workers = options.run.workers;
  Stages stages(run, options.run, parser);
  StatusLine status("classes", "verified");
  Fetcher fetcher(run.store().folder() / ".sources", run.store().scratch(),
                  read_pip_settings(workers.python.parent_path().parent_path()));
  Intake intake(std::move(sources), options.limit > 0 ? options.limit : INT64_MAX, std::move(fetcher), parser, ledger,
                status);
  std::atomic<int> internal_errors = 0;
  const auto finish = [&](Work& work) {
    const bool reused = stages.process(work);
    const ClassRecord& record = work.record;
    if (record.drop && record.drop->reason == DropReason::InternalError) {
      if (is_disk_full(record.drop->message)) throw InternalError(record.drop->message);
      if (internal_errors++ < kInternalErrorsNamed) {
        status.note(fmt::format("{} in {}: internal error: {}", record.name, record.path, record.drop->message));
      }
    }
    if (!record.drop) screen.prepare(record);
    ledger.add(record);
    status.advance(!record.verified_on.empty(), reused);
  };
  parallel_for(options.run.threads, options.run.threads, [&](size_t) {
    try {
      while (auto work = intake.next()) finish(*work);
    } catch (...) {
      intake.stop();
      throw;
    }
  });
  if (intake.sources_read() == 0) throw UserError("no source could be read");
}

}  // namespace

std::string build_dataset(const BuildOptions& options) {
  std::deque<Source> sources = list_sources(options);
  std::vector<SetTask> benchmark;
  if (!options.benchmark.empty()) benchmark = load_task_set(options.benchmark, options.run.workers);
  Run run(for_verifying(options.run));
  Ledger ledger(run.store());
  Parser parser(options.run.workers);
  Screen screen(run, options.run, parser, benchmark);
  process_classes(options, std::move(sources), run, parser, screen, ledger);
  if (Counts counts = ledger.count(); counts.classes > 0 && counts.dropped["internal_error"] == counts.classes) {
    throw InternalError("every class met an internal error; `kettlecorn doctor` may say why");
  }
  screen.apply(ledger);
  write_datasets(run.store(), ledger, options.run.workers, run.jobs().versions());
  Json settings = run.describe();
  settings["rules"] = kRules.of(options.run.judge.rules);
  settings["exclude_tasks"] = nullptr;
  if (benchmark.empty()) {
    fmt::print(stderr, "kettlecorn: no benchmark was excluded, so rows may match one's tasks (see --exclude-tasks)\n");
  } else {
    settings["exclude_tasks"] = {{"set", fs::weakly_canonical(options.benchmark).filename().string()},
                                 {"tasks", benchmark.size()},
                                 {"traced", screen.traced()}};
  }
  write_card(run.store(), ledger, settings);
  write_summary(run.store(), ledger, settings);
  return describe_build(ledger);
}

}  // namespace kettlecorn
