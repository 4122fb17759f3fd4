#include "dataset/row_filter.hpp"

#include <set>

#include <fmt/core.h>

#include "dataset/files.hpp"
#include "dataset/fingerprints.hpp"
#include "util/parallel.hpp"
#include "util/status_line.hpp"
#include "util/text.hpp"
#include "util/typed_json.hpp"

namespace kettlecorn {
namespace {

constexpr int kUntracedNamed = 3;

}  // namespace

RowFilter::RowFilter(Run& run, const RunOptions& options, Parser& parser, const std::vector<Task>& benchmark,
                     bool keep_benchmarks)
    : run_(&run),
      parser_(&parser),
      pool_(options.workers, {"graph"}),
      timeout_seconds_(options.judge.timeout_seconds),
      benchmark_(0, kBenchmarkSimilarity) {
  const std::vector<Fingerprint> known = keep_benchmarks
                                             ? std::vector<Fingerprint>()
                                             : read_fingerprints(options.workers.package / kKernelBenchFingerprints);
  benchmark_ = DuplicateIndex(benchmark.size() + known.size(), kBenchmarkSimilarity);
  if (!benchmark.empty()) add_benchmark(benchmark, options.threads);
  for (const auto& [level, problem, signature] : known) {
    benchmark_.add(std::ssize(benchmark_names_), signature);
    benchmark_names_.push_back(fmt::format("KernelBench's level {}, problem {}", level, problem));
  }
}

void RowFilter::add_benchmark(const std::vector<Task>& benchmark, int threads) {
  StatusLine status("tasks to exclude", "traced");
  status.expect(std::ssize(benchmark));
  std::vector<Features> features(benchmark.size());
  parallel_for(benchmark.size(), threads, [&](size_t index) {
    features[index] = features_of(benchmark[index]);
    status.advance(features[index].graph.outline != 0, features[index].reused);
  });
  for (int64_t index = 0; index < std::ssize(benchmark); ++index) {
    const Features& found = features[index];
    const std::string& name = benchmark_names_.emplace_back(benchmark[index].name);
    benchmark_.add(index, {found.graph.outline, found.text});
    if (found.graph.outline != 0) {
      ++traced_;
    } else if (index - traced_ < kUntracedNamed) {
      status.note(fmt::format("{} is excluded by its text alone: {}", name, shorten(one_line(found.failure), 200)));
    }
  }
}

JobResult RowFilter::compute_features(const Task& task, Worker& worker) {
  const CallResult traced = trace_graph(worker, task.source(), task.entry_point(), timeout_seconds_);
  Features features = {.graph = traced.failure ? GraphHashes() : traced.value().hashes};
  const auto parsed = parser_->parse(task.source());
  if (const auto* tree = std::get_if<syntax::Tree>(&parsed)) features.text = sketch_text(*tree);
  if (features.graph.outline != 0) return {dump_json(json_of(features))};
  features.failure = traced.failure ? traced.failure->describe() : "it returns no tensor";
  return {dump_json(json_of(features)),
          traced.failure && traced.failure->accident ? Keep::Never : Keep::WhileUnchanged};
}

RowFilter::Features RowFilter::features_of(const Task& task) {
  LazyWorker worker([&] { return pool_.spawn(); });
  return features_of(task, worker);
}

RowFilter::Features RowFilter::features_of(const Task& task, LazyWorker& worker) {
  const JobResult result = run_->jobs().run({"features", task.entry_point(), task.source()},
                                            [&] { return compute_features(task, worker.get()); });
  auto features = json_as<Features>(Json::parse(result.value));
  features.reused = result.reused;
  return features;
}

void RowFilter::prepare(const ClassRecord& record) { features_of(stored_task(run_->store(), record)); }

Signature RowFilter::benchmark_signature(const Task& task) {
  const Features found = features_of(task);
  return {found.graph.outline, found.text};
}

std::optional<std::string> RowFilter::find_in_benchmark(const Signature& signature) const {
  const auto task = benchmark_.find(signature);
  return task ? std::optional(task->describe(benchmark_names_[task->number])) : std::nullopt;
}

void RowFilter::apply(Ledger& ledger) {
  DuplicateIndex kept(ledger.count().rows, kDuplicateSimilarity);
  ledger.start_linking_duplicates();
  // A task's pairs in other precisions follow its first. A task that is only alike gives none, so that near-duplicates
  // cannot fall on both sides of the split.
  std::string last_id;
  std::set<std::string> precisions;  // of its rows
  ledger.for_each_by_priority([&](const ClassRecord& record) {
    const std::string precision = stored_result(run_->store(), record.pair_key).value("precision", "");
    if (record.id == last_id && precisions.insert(precision).second) return;
    const Features found = features_of(stored_task(run_->store(), record));
    // Two classes can share most of their text, in helpers, and still compute with different operators.
    const Signature signature = {found.graph.detailed, found.text, found.graph.operators};
    if (const auto task = find_in_benchmark({found.graph.outline, found.text})) {
      ledger.drop(record.number, {DropReason::Excluded, *task});
    } else if (const auto row = kept.find(signature)) {
      ledger.drop(record.number, {DropReason::Duplicate, row->describe(ledger.origin(row->number))});
      ledger.link_duplicate(record.number, row->number);
    } else {
      kept.add(record.number, signature);
      last_id = record.id;
      precisions = {precision};
    }
  });
}

}  // namespace kettlecorn
