#include "env/benchmark_filter.hpp"

#include <optional>

#include "dataset/fingerprints.hpp"
#include "dataset/graph.hpp"
#include "syntax/parser.hpp"
#include "util/json.hpp"
#include "worker/pool.hpp"

namespace kettlecorn::env {
namespace {

// Far more than a trace takes, so that the tasks do not depend on the machine's load or on --timeout.
constexpr double kTraceSeconds = 300;

}  // namespace

std::vector<SetTask> without_benchmarks(std::vector<SetTask> built_in, const WorkerSettings& settings) {
  Pool pool(settings, {"graph"});
  pool.start();
  const std::vector<Fingerprint> known = read_fingerprints(settings.package / kKernelBenchFingerprints);
  Lookalikes benchmark(known.size(), kLikeBenchmark);
  for (const Fingerprint& fingerprint : known) benchmark.add(fingerprint.problem, fingerprint.likeness);

  // The texts come first, while the worker imports PyTorch.
  Parser parser(settings);
  std::erase_if(built_in, [&](const SetTask& task) {
    return benchmark.find({.text = sketch_text(parser.parse_valid(task.task.source))}).has_value();
  });
  std::optional<Worker> worker;
  std::erase_if(built_in, [&](const SetTask& task) {
    if (!worker || !worker->alive()) worker.emplace(pool.spawn());
    const Json arguments = {{"source", task.task.source}, {"entry_point", task.task.entry_point}};
    const Reply traced = worker->call("graph.trace", arguments, kTraceSeconds);
    // One that cannot be traced is not known to differ.
    return traced.failure || benchmark.find({.graph = hash_graph(traced.value()).outline});
  });
  return built_in;
}

}  // namespace kettlecorn::env
