#include "synth/synthesis.hpp"

#include <fmt/core.h>

#include "dataset/row_filter.hpp"
#include "llm/endpoint.hpp"
#include "synth/folder.hpp"
#include "synth/statistics.hpp"
#include "util/error.hpp"
#include "util/hash.hpp"
#include "util/json.hpp"
#include "util/parallel.hpp"
#include "util/status_line.hpp"
#include "util/text.hpp"
#include "util/units.hpp"
#include "util/version.hpp"

namespace kettlecorn::synth {
namespace {

constexpr int kSummaryFormat = 1;
// How many samples one task may take, and how many tasks in a row may fail before the run stops.
constexpr int kDraws = 40;
constexpr int kDrawsWithModel = 3;
constexpr int kMostFailuresInARow = 10;
constexpr int kTasksForThread = 16;

// A hash that changes when the catalogue or the sampler does.
std::string fingerprint(const SynthOptions& options) {
  std::string hash;
  for (const Row& row : options.catalogue.rows()) {
    if (row.weight == 0) continue;
    hash = hash_hex({hash, std::to_string(row.weight), dump_json(Json({row.init, row.spellings, row.parameters}))});
  }
  for (uint64_t seed = 0; seed < 32; ++seed) {
    hash = hash_hex({hash, sample_task(seed, options.sampler, options.catalogue).source});
  }
  return hash.substr(0, 12);
}

Json describe_settings(const SynthOptions& options, const std::vector<Task>& benchmark) {
  const SamplerOptions& sampler = options.sampler;
  std::string excluded;
  for (const Task& task : benchmark) excluded = hash_hex({excluded, task.source()}).substr(0, 12);
  Json settings = {{"seed", options.run.seed.value_or(0)},
                   {"size", kTaskSizes.of(sampler.size)},
                   {"core_ops", {sampler.core.low, sampler.core.high}},
                   {"supporting_ops", {sampler.supporting.low, sampler.supporting.high}},
                   {"catalogue", fingerprint(options)},
                   {"exclude_tasks", benchmark.empty() ? Json() : Json(excluded)},
                   {"model", Json()}};
  if (options.model) {
    settings.update(llm::sampling_to_json(llm::resolve(*options.model)));
    settings["tries"] = options.tries;
  }
  return settings;
}

// A mistake in a user's row is reported once, where it is, and not as a low yield.
void try_user_rows(const SynthOptions& options, Checker& checker) {
  const std::vector<Row>& rows = options.catalogue.rows();
  std::vector<std::string> problems(rows.size());
  parallel_for(rows.size(), options.run.threads, [&](size_t index) {
    const Row& row = rows[index];
    if (row.built_in || row.weight == 0) return;
    for (const SampledTask& example : sample_examples(row)) {
      const auto rejection = checker.check(example).rejection;
      if (!rejection || rejection->fault > Fault::Random) continue;
      problems[index] = fmt::format("{}: [{}] fails as `{}` in the layout `{}`: {}", row.origin, row.name,
                                    example.operators[0].code, kLayouts.of(example.layout), rejection->message);
      return;
    }
  });
  std::erase(problems, "");
  if (!problems.empty()) throw UserError(join(problems, "\n"));
}

// Each task has its own series of samples, and takes the first that passes and is not like an earlier task. So a task
// does not depend on the number of threads, or on how many come after it.
class Synthesis {
 public:
  Synthesis(const SynthOptions& options, Store& store, Checker& checker, const RowFilter& filter, TaskFolder& folder)
      : options_(options),
        checker_(checker),
        filter_(filter),
        folder_(folder),
        statistics_(options.catalogue, options.count),
        kept_(options.count, RowFilter::kDuplicateSimilarity),
        status_("tasks", "passed") {
    if (!options.model) return;
    client_.emplace(*options.model, store, [this](std::string_view note) { status_.note(note); });
    engine_.emplace(*client_, checker, options.sampler.size, options.tries);
  }

  const Statistics& statistics() const { return statistics_; }
  const std::optional<llm::Client>& client() const { return client_; }
  const std::optional<std::string>& stopped() const { return stopped_ ? stopped_ : server_error_; }

  void run() {
    status_.expect(options_.count);
    const int threads = options_.run.threads + (options_.model ? options_.model->concurrency : 0);
    int64_t failures_in_a_row = 0;
    // The first round is short, so that a hopeless run costs little.
    int64_t round = std::max(threads, kMostFailuresInARow);
    for (int64_t first = 1; first <= options_.count && failures_in_a_row < kMostFailuresInARow && !stopped_;) {
      std::vector<std::vector<Sample>> series(std::min(round, options_.count - first + 1));
      parallel_for(series.size(), threads, [&](size_t index) {
        const bool passed = draw(first + static_cast<int64_t>(index), series[index]);
        if (!series[index].empty()) status_.advance(passed, series[index].back().draft.checked.reused);
        if (passed && !engine_) draw_ahead(first + static_cast<int64_t>(index), series[index]);
      });
      for (std::vector<Sample>& samples : series)
        failures_in_a_row = finish_task(first++, samples) ? 0 : failures_in_a_row + 1;
      round = failures_in_a_row == 0 ? int64_t{threads} * kTasksForThread : threads;
    }
  }

 private:
  // A spent budget or a lost server ends the run, but the tasks that were paid for are still written.
  std::optional<Draft> ask(const SampledTask& plan, uint64_t seed) {
    try {
      Draft draft = engine_->write(plan, seed);
      if (!draft.server_error) return draft;
      // Another sample in its place would be paid for, and then replaced when the next run gets this reply.
      const std::scoped_lock lock(mutex_);
      server_error_ =
          fmt::format("the server failed on a task, with {}; the same command tries again", *draft.server_error);
    } catch (const UserError& error) {
      const std::scoped_lock lock(mutex_);
      if (!stopped_) stopped_ = error.what();
    }
    return std::nullopt;
  }

  // Adds samples until one passes. False if they run out.
  bool draw(int64_t number, std::vector<Sample>& samples) {
    while (std::ssize(samples) < (engine_ ? kDrawsWithModel : kDraws)) {
      const uint64_t seed = hash64(fmt::format("{} {} {}", options_.run.seed.value_or(0), number, samples.size()));
      SampledTask plan = sample_task(seed, options_.sampler, options_.catalogue);
      std::optional<Draft> draft =
          engine_ ? ask(plan, seed) : Draft{plan.source, checker_.check(plan, options_.sampler.size)};
      if (!draft) return false;
      Checked& checked = samples.emplace_back(Sample{std::move(plan), std::move(*draft)}).draft.checked;
      if (checked.rejection) continue;
      const auto match = filter_.find_in_benchmark({checked.graph.outline, checked.text});
      if (!match) return true;
      checked.rejection = {Fault::Excluded, *match};
    }
    return false;
  }

  static Signature signature_of(const Sample& sample) {
    const Checked& checked = sample.draft.checked;
    return {checked.graph.detailed, checked.text, checked.graph.operators};
  }

  // Puts in the store the samples that finish_task() will need, since that runs on one thread.
  void draw_ahead(int64_t number, std::vector<Sample> samples) {
    while (kept_.find(signature_of(samples.back())) && draw(number, samples)) {
    }
  }

  // Writes the task, after drawing again for as long as it is a duplicate.
  bool finish_task(int64_t number, std::vector<Sample>& samples) {
    bool passed = !samples.empty() && !samples.back().draft.checked.rejection;
    while (passed && !keep(number, samples.back())) passed = draw(number, samples);
    for (const Sample& sample : samples) statistics_.add(number, sample);
    return passed;
  }

  bool keep(int64_t number, Sample& sample) {
    Checked& checked = sample.draft.checked;
    const Signature signature = signature_of(sample);
    if (const auto earlier = kept_.find(signature)) {
      checked.rejection = {Fault::Duplicate, earlier->describe(fmt::format("task {}", earlier->number))};
      return false;
    }
    kept_.add(number, signature);
    const std::string name = fmt::format("{}_{}.py", number, sample.plan.name);
    // A task that the folder has without workloads keeps its text, and so its id.
    const bool stays = folder_.holds(name, sample.draft.source);
    if (!folder_.write_task(number, name, stays ? sample.draft.source : checked.with_workloads))
      status_.note(name + " has been changed, and is left as it is");
    return true;
  }

  const SynthOptions& options_;
  Checker& checker_;
  const RowFilter& filter_;
  TaskFolder& folder_;
  Statistics statistics_;
  DuplicateIndex kept_;
  StatusLine status_;
  std::optional<llm::Client> client_;
  std::optional<ModelEngine> engine_;
  std::mutex mutex_;
  std::optional<std::string> stopped_;
  std::optional<std::string> server_error_;
};

}  // namespace

SynthReport synthesise(const SynthOptions& options) {
  std::vector<Task> benchmark;
  if (!options.benchmark.empty()) benchmark = load_task_set(options.benchmark, options.run.workers);
  Json summary = describe_settings(options, benchmark);
  RunOptions hidden = options.run;
  hidden.folder = TaskFolder::store_in(options.run.folder);
  Run run(hidden);
  TaskFolder folder(options.run.folder, run.store(), summary);
  Parser parser(hidden.workers);
  Checker checker(run, hidden, parser);
  try_user_rows(options, checker);
  const RowFilter filter(run, hidden, parser, benchmark, options.keep_benchmarks);
  Synthesis synthesis(options, run.store(), checker, filter, folder);
  synthesis.run();

  const Statistics& statistics = synthesis.statistics();
  if (synthesis.stopped() && statistics.samples() == 0) throw UserError(*synthesis.stopped());
  SynthReport report = {.text = statistics.describe(), .stopped = synthesis.stopped()};
  summary["keep_benchmarks"] = options.keep_benchmarks;
  summary.update(statistics.summary());
  summary.update({{"format", kSummaryFormat}, {"kettlecorn_version", version()}});
  if (const auto& client = synthesis.client()) {
    summary["llm"] = llm::totals_to_json(client->totals());
    report.text += client->totals().describe() + "\n";
  }
  report.json = dump_json(summary, 2) + "\n";
  for (const auto& [name, text] :
       {std::pair{"synth.json", report.json}, {"dropped.jsonl", statistics.dropped_lines()}}) {
    if (!folder.write(name, text)) fmt::print(stderr, "kettlecorn: {} has been changed, and is left as it is\n", name);
  }
  report.text +=
      fmt::format("wrote {} to {}\n", format_count(statistics.written(), "task"), options.run.folder.string());
  if (statistics.written() < options.count && !report.stopped) {
    const std::string shortfall =
        fmt::format("only {} of {} tasks were found, because too many samples were dropped (see {})",
                    statistics.written(), options.count, (options.run.folder / "dropped.jsonl").string());
    if (statistics.written() == 0) {
      report.stopped = shortfall;
    } else {
      fmt::print(stderr, "kettlecorn: {}\n", shortfall);
    }
  }
  return report;
}

}  // namespace kettlecorn::synth
