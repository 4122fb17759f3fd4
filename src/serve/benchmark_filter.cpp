#include "serve/benchmark_filter.hpp"

#include <fmt/core.h>

#include <optional>
#include <set>

#include "dataset/fingerprints.hpp"
#include "dataset/graph.hpp"
#include "syntax/parser.hpp"
#include "util/files.hpp"
#include "util/hash.hpp"
#include "util/text.hpp"
#include "worker/pool.hpp"
#include "worker/versions.hpp"

namespace kettlecorn::env {
namespace {

// Far more than a trace takes, so that the tasks do not depend on the machine's load or on --timeout.
constexpr double kTraceSeconds = 300;

// Returns whether every trace worked.
bool erase_matches(std::vector<Task>& built_in, const WorkerSettings& settings) {
  Pool pool(settings, {"graph"});
  pool.start();
  const std::vector<Fingerprint> known = read_fingerprints(settings.package / kKernelBenchFingerprints);
  DuplicateIndex benchmark(known.size(), kBenchmarkSimilarity);
  for (const Fingerprint& fingerprint : known) benchmark.add(fingerprint.problem, fingerprint.signature);

  // The texts come first, while the worker imports PyTorch.
  Parser parser(settings);
  std::erase_if(built_in, [&](const Task& task) {
    return benchmark.find({.text = sketch_text(parser.parse_valid(task.source()))}).has_value();
  });
  std::optional<Worker> worker;
  bool all_traced = true;
  std::erase_if(built_in, [&](const Task& task) {
    if (!worker || !worker->alive()) worker.emplace(pool.spawn());
    const CallResult traced = trace_graph(*worker, task.source(), task.entry_point(), kTraceSeconds);
    all_traced = all_traced && !traced.failure;
    // One that cannot be traced is not known to differ.
    return traced.failure || benchmark.find({.graph = traced.value().hashes.outline});
  });
  return all_traced;
}

// It lists the ids that were kept, and is named after all that decides them.
fs::path cache_file(const std::vector<Task>& built_in, const WorkerSettings& settings) {
  const Versions versions = installed_versions(settings);
  std::string key =
      hash_hex({build_id(), versions.python, versions.torch, read_file(settings.package / kKernelBenchFingerprints)});
  for (const Task& task : built_in) key = hash_hex({key, task.name, task.source()});
  return cache_folder() / "built-in-tasks" / key;
}

}  // namespace

std::vector<Task> without_benchmarks(std::vector<Task> built_in, const WorkerSettings& settings) {
  const fs::path file = cache_file(built_in, settings);
  if (is_present(file)) {
    const std::string text = read_file(file);
    const std::vector<std::string_view> lines = split_lines(text);
    const std::set<std::string_view> kept(lines.begin(), lines.end());
    std::erase_if(built_in, [&](const Task& task) { return !kept.contains(task.name); });
  } else if (erase_matches(built_in, settings)) {
    std::string text;
    for (const Task& task : built_in) text += task.name + '\n';
    try {
      write_file(file, text);
    } catch (const std::exception& error) {
      fmt::print(stderr, "kettlecorn: the next start compares the built-in tasks again: {}\n", error.what());
    }
  }
  return built_in;
}

}  // namespace kettlecorn::env
