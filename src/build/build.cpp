#include "build/build.hpp"

#include <fmt/core.h>

#include "build/compile_queue.hpp"
#include "build/packages.hpp"
#include "build/publish.hpp"
#include "build/source_shares.hpp"
#include "dataset/earlier_build.hpp"
#include "dataset/files.hpp"
#include "dataset/row_filter.hpp"
#include "dataset/summary.hpp"
#include "util/accident.hpp"
#include "util/error.hpp"
#include "util/json.hpp"
#include "util/parallel.hpp"
#include "util/transformed.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

constexpr int kInternalErrorsNamed = 5;
// A large U-Net takes about half as long as this many ordinary classes.
constexpr size_t kHeldBackForEachOtherJob = 40;

// A pair that is right but mixed counts as verified, and strict rules then drop it.
RunOptions for_verifying(RunOptions options) {
  if (options.judge.rules == Rules::Strict) options.judge.rules = Rules::Mixed;
  return options;
}

ClassRecord without_outcome(ClassRecord record) {
  record.drop.reset();
  record.pair_key.clear();
  record.verified_on.clear();
  record.pure = record.dynamic = false;
  record.max_error = record.speedup = std::nullopt;
  return record;
}

// Compiles and verifies mined classes, and records them in the ledger. Thread-safe.
class Finisher {
 public:
  Finisher(Stages& stages, RowFilter& filter, Ledger& ledger) : stages_(&stages), filter_(&filter), ledger_(&ledger) {}

  void finish(MinedClass& mined, StatusLine& status) {
    const StatusLine::Item item(status, mined.record.name);
    stages_->finish(mined, *filter_);
    const ClassRecord& record = mined.record;
    if (record.drop && record.drop->reason == DropReason::InternalError) {
      if (is_disk_full(record.drop->message)) throw InternalError(record.drop->message);
      if (internal_errors_++ < kInternalErrorsNamed) {
        status.note(fmt::format("{} in {}: internal error: {}", record.name, record.path, record.drop->message));
      }
    }
    ledger_->add(record);
    status.advance(!record.verified_on.empty(), mined.reused);
  }

 private:
  Stages* stages_;
  RowFilter* filter_;
  Ledger* ledger_;
  std::atomic<int> internal_errors_ = 0;
};

// The message of a `missing_import` is the module's name.
MinedClass mine_with_packages(Stages& stages, FoundClass found) {
  const auto with_package = std::move(found.with_package);
  MinedClass mined = stages.mine(std::move(found));
  const std::optional<Drop>& drop = mined.record.drop;
  std::optional<FoundClass> again =
      with_package && drop && drop->reason == DropReason::MissingImport ? with_package(drop->message) : std::nullopt;
  if (!again) return mined;
  again->record.number = mined.record.number;
  again->record.source = mined.record.source;
  again->precision = mined.precision;
  return mine_with_packages(stages, std::move(*again));
}

void process_classes(Scanner& scanner, Stages& stages, Finisher& finisher, StatusLine& status, int threads) {
  const auto mine_next = [&]() -> std::optional<MinedClass> {
    std::optional<FoundClass> work = scanner.next();
    if (!work) return std::nullopt;
    const StatusLine::Item item(status, work->record.name);
    return mine_with_packages(stages, std::move(*work));
  };
  CompileQueue queue(
      mine_next, [&] { return scanner.is_ready(); }, kHeldBackForEachOtherJob * (threads - 1));
  parallel_for(threads, threads, [&](size_t) {
    try {
      for (auto copies = queue.next(); !copies.empty(); copies = queue.next()) {
        for (MinedClass& mined : copies) finisher.finish(mined, status);
      }
    } catch (...) {
      queue.stop();
      scanner.stop();
      throw;
    }
  });
}

// Classes kept from the last build are compiled and judged from their stored tasks, so that what the card says holds
// for every row. Unless the options or the software have changed, the store has all of it.
void process_kept(const std::vector<int64_t>& numbers, Store& store, Ledger& ledger, Finisher& finisher,
                  const BuildOptions& options) {
  if (numbers.empty()) return;
  StatusLine status("earlier classes", "verified");
  status.note(fmt::format("keeping {} of the last build that this command does not reach (see --prune)",
                          format_count(std::ssize(numbers), "class", "classes")));
  status.expect(std::ssize(numbers));
  parallel_for(numbers.size(), options.run.threads, [&](size_t index) {
    auto [record, source] = ledger.find(numbers[index]);
    if (record.task_key.empty()) return status.advance(false, true);
    Task task = stored_task(store, record);
    // Only a class that was mined has a line. A table's row must not be given workloads now.
    const bool ready_made = source.synthetic || (record.line == 0 && !task.outline().has_workloads);
    MinedClass mined = {.record = without_outcome(record),
                        .task = std::move(task),
                        .precision = options.precisions[index % options.precisions.size()],
                        .ready_made = ready_made};
    finisher.finish(mined, status);
  });
}

}  // namespace

std::deque<Source> list_sources(const BuildOptions& options) {
  std::deque<Source> sources = expand_sources(options.sources);
  if (const fs::path& folder = options.synthetic_folder; !folder.empty()) {
    const bool found = is_folder(folder);
    sources.push_back({.kind = found ? Source::Kind::Tasks : Source::Kind::Invalid,
                       .label = folder.string(),
                       .location = found ? fs::canonical(folder).string() : "no such folder"});
  }
  if (sources.empty()) throw UserError("name a source, or give --synthetic-data-dir (see --help)");
  return sources;
}

std::string build_dataset(const BuildOptions& options, std::deque<Source> sources) {
  std::vector<Task> benchmark;
  if (!options.benchmark.empty()) benchmark = load_task_set(options.benchmark, options.run.workers);
  Run run(for_verifying(options.run));
  Store& store = run.store();
  const WorkerSettings& workers = options.run.workers;
  const Shard shard = options.shard.value_or(Shard());
  check_shard_folder(store, RunKind::Build, options.shard);
  Parser parser(workers);
  Stages stages({&run, options.run, &parser, options.is_large, options.tune}, options.generator);
  const TaskTables tables(sources, options.limit, store.scratch(), workers);
  SourceShares shares = share_sources(sources, tables, options.limit, shard);
  const Fetcher fetcher(store.folder() / ".sources", store.scratch(), workers);
  FetchQueue fetches(std::move(sources), fetcher, [&](size_t number) { return shares.division.opens(number); });
  // A shard may have no source, or only bad ones, in a build that is sound.
  if (shard.count == 1) fetches.require_readable();
  RowFilter filter(run, options.run, parser, benchmark, options.keep_benchmarks);
  EarlierBuild earlier(store, workers);

  ShardLog log(store, RunKind::Build, options.shard);
  Ledger ledger(store);
  Finisher finisher(stages, filter, ledger);
  {
    StatusLine status("classes", "verified");
    PackageFetcher packages(fetcher, status);
    const ScanExtras extras = {options.functions, options.fetch_packages ? &packages : nullptr};
    Scanner scanner(fetches, tables, std::move(shares.division), options.limit, options.precisions, extras, parser,
                    ledger, log, status);
    process_classes(scanner, stages, finisher, status, options.run.threads);
  }
  if (!options.prune) {
    if (options.shard) {
      earlier.refuse_unreached_rows();  // a shard's ledger must hold only its own share
    } else {
      process_kept(earlier.keep_unreached(ledger, log, std::ssize(options.precisions)), store, ledger, finisher,
                   options);
    }
  }
  if (Counts counts = ledger.count(); counts.classes > 0 && counts.dropped["internal_error"] == counts.classes) {
    throw InternalError("every class met an internal error; `kettlecorn doctor` may say why");
  }
  if (!options.prune) earlier.refuse_failed_rows();
  Json settings = run.describe();
  settings["rules"] = kRules.of(options.run.judge.rules);
  settings["exclude_tasks"] = describe_benchmark(options.benchmark, benchmark.size(), filter.traced());
  settings["keep_benchmarks"] = options.keep_benchmarks;
  settings["precision"] =
      join(transformed(options.precisions, [](Precision one) { return std::string(kPrecisions.of(one)); }), ",");
  settings["size"] = options.is_large ? "large" : "small";
  settings["generator"] = options.generator;
  settings["tuned"] = options.tune;
  if (options.shard) settings["shard"] = options.shard->name();
  if (!options.store_only) {
    filter.apply(ledger);
    publish_dataset(store, ledger, workers, settings);
  }
  log.finish(shares.inputs, options.run.judge, settings);
  earlier.discard();
  return describe_build(ledger);
}

}  // namespace kettlecorn
