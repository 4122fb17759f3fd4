#pragma once

#include <vector>

#include "dataset/duplicate_index.hpp"
#include "dataset/graph.hpp"
#include "dataset/ledger.hpp"
#include "run/run.hpp"
#include "spec/task_set.hpp"
#include "syntax/parser.hpp"
#include "worker/lazy_worker.hpp"
#include "worker/pool.hpp"

namespace kettlecorn {

// Keeps benchmarks' tasks, and near-duplicates, out of the rows. Each task's graph and text are a job in the store.
class RowFilter {
 public:
  // How similar the texts of two rows may be before one is dropped.
  static constexpr double kDuplicateSimilarity = 0.9;

  // Traces the user's benchmark, which may be empty. KernelBench's tasks are excluded by their fingerprints, unless
  // `keep_benchmarks`.
  RowFilter(Run& run, const RunOptions& options, Parser& parser, const std::vector<Task>& benchmark,
            bool keep_benchmarks);

  // How many of the benchmark's tasks have a graph. The others are matched by their text alone.
  int64_t traced() const { return traced_; }

  // What a benchmark's task is recognised by. Thread-safe.
  Signature benchmark_signature(const Task& task);
  // Says which benchmark's task has such an outline or text, and how. Thread-safe.
  std::optional<std::string> find_in_benchmark(const Signature& signature) const;

  // Does the slow part of apply() for one row ahead of time. Thread-safe.
  void prepare(const ClassRecord& record);
  // The same for a task, in a worker that has seen no other.
  void prepare(const Task& task, LazyWorker& worker) { features_of(task, worker); }
  // Drops the rows that match a benchmark, and those that match a row of higher priority.
  void apply(Ledger& ledger);

 private:
  struct Features {
    GraphHashes graph;
    std::optional<Sketch> text;
    std::string failure;  // why it has no graph
    bool reused = false;
    KC_FIELDS(graph, text, failure)
  };

  void add_benchmark(const std::vector<Task>& benchmark, int threads);
  JobResult compute_features(const Task& task, Worker& worker);
  Features features_of(const Task& task, LazyWorker& worker);
  Features features_of(const Task& task);

  Run* run_;
  Parser* parser_;
  Pool pool_;
  double timeout_seconds_;
  std::vector<std::string> benchmark_names_;
  DuplicateIndex benchmark_;
  int64_t traced_ = 0;
};

}  // namespace kettlecorn
