#include "export/export.hpp"

#include <fmt/core.h>

#include "dataset/files.hpp"
#include "export/held_out.hpp"
#include "export/output.hpp"
#include "export/render.hpp"
#include "util/error.hpp"
#include "util/parallel.hpp"
#include "util/status_line.hpp"
#include "util/text.hpp"
#include "util/transformed.hpp"

namespace kettlecorn::exporting {
namespace {

constexpr size_t kBatchEntries = 512;

// Empty for a folder of answers.
fs::path dataset_file(const Options& options) {
  if (options.episodes) return {};
  if (!is_folder(options.source)) return options.source;
  if (options.format->unit != Unit::Solution && fs::exists(options.source / "trajectories")) return {};
  for (const fs::path& file : {options.source / "datasets" / kAllRowsFile, options.source / kAllRowsFile}) {
    if (options.best == 0 && fs::exists(file)) return file;
  }
  const bool has_run = fs::exists(options.source / "kettlecorn.sqlite") || fs::exists(options.source / "trajectories");
  return options.best > 0 || has_run || find_parquet_files(options.source).empty() ? fs::path() : options.source;
}

std::unique_ptr<Source> open_source(const Options& options, bool solutions) {
  const fs::path file = dataset_file(options);
  return file.empty() ? open_answers(options) : open_dataset(file, options, solutions);
}

// Maps entries on several threads, and passes the results on in order. Each function gets the entry's number too.
template <class Map, class Take>
void for_each_entry(Source& source, int threads, const Map& map, const Take& take) {
  for (size_t first = 0;;) {
    std::vector<Entry> batch;
    while (batch.size() < kBatchEntries) {
      auto entry = source.next();
      if (!entry) break;
      batch.push_back(std::move(*entry));
    }
    std::vector<std::invoke_result_t<Map, const Entry&, size_t>> results(batch.size());
    parallel_for(batch.size(), threads, [&](size_t i) { results[i] = map(batch[i], first + i); });
    for (auto& result : results) take(std::move(result), first++);
    if (batch.size() < kBatchEntries) return;
  }
}

bool is_held_out(const Entry& entry, const Options& options) {
  return split_of(entry.split_id, options.eval_percent) == Split::Eval;
}

// Over every task and before any filter, since a task that is filtered out here may still be scored elsewhere.
std::vector<bool> like_held_out(const Options& options, Parser& parser) {
  const auto source = open_source(options, false);
  if (auto known = source->like_held_out(options.eval_percent)) return std::move(*known);
  StatusLine status("tasks to split", "parsed");
  status.expect(source->size());
  std::vector<SplitTask> tasks;
  tasks.reserve(source->size());
  const auto sketch = [&](const Entry& entry, size_t /*number*/) {
    const auto parsed = parser.parse(entry.task.source());
    const auto* tree = std::get_if<syntax::Tree>(&parsed);
    status.advance(tree != nullptr, false);
    return SplitTask{is_held_out(entry, options), tree == nullptr ? std::nullopt : sketch_text(*tree)};
  };
  for_each_entry(*source, options.threads, sketch, [&](const SplitTask& task, size_t) { tasks.push_back(task); });
  return find_like_held_out(tasks);
}

fs::path resolved(const fs::path& path) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(path), ignored) / "";
}

void check_paths(const Options& options) {
  if (!options.eval_output.empty() && options.split != Split::All) {
    throw UserError("--eval-output writes both splits, so it does not go with --split");
  }
  const fs::path dataset = dataset_file(options);
  for (const fs::path* output : {&options.output, &options.eval_output}) {
    for (const fs::path* other :
         {&dataset, &options.prompt_template, &options.audit, &options.output, &options.eval_output}) {
      if (other == output || other->empty() || output->empty()) continue;
      if (resolved(*other) == resolved(*output))
        throw UserError(other->string() + " is named twice: each output needs a path of its own");
      if (resolved(*other).native().starts_with(resolved(*output).native()))
        throw UserError(fmt::format("{} is inside {}, which would be replaced", other->string(), output->string()));
    }
  }
}

[[noreturn]] void refuse_to_write_nothing(const Options& options, const Summary& summary) {
  const auto parts =
      transformed(summary.dropped, [](auto& one) { return fmt::format("{} {}", one.second, one.first); });
  const bool needs_eval = (summary.dropped.contains("not_judged") || summary.dropped.contains("task_changed")) &&
                          dataset_file(options).empty();
  const char* advice = needs_eval                             ? "; run eval on it first"
                       : summary.dropped.contains("excluded") ? "; --keep-benchmarks keeps what matches KernelBench"
                                                              : "";
  throw UserError(fmt::format("nothing in {} is left to export: {}{}", options.source.string(),
                              parts.empty() ? "it holds no answer" : join(parts, ", "), advice));
}

}  // namespace

Summary write_export(const Options& options) {
  check_paths(options);
  Parser parser(options.workers);
  const auto source = open_source(options, true);
  const Renderer renderer(options, parser, source->is_raw());
  Output output(options.output, options.format->container, options.overwrite);
  std::optional<Output> eval_output;
  if (!options.eval_output.empty())
    eval_output.emplace(options.eval_output, options.format->container, options.overwrite);
  const bool for_training = eval_output || options.split == Split::Train;
  const std::vector<bool> too_near = for_training ? like_held_out(options, parser) : std::vector<bool>(source->size());
  if (std::ssize(too_near) != source->size()) throw UserError(options.source.string() + " changed while it was read");

  Summary summary;
  StatusLine status("tasks", "exported");
  status.expect(source->size());
  const auto render = [&](const Entry& entry, size_t number) {
    const bool held_out = is_held_out(entry, options);
    const bool wanted = options.split == Split::All || held_out == (options.split == Split::Eval);
    const size_t count =
        options.format->unit == Unit::Conversation ? entry.conversations.size() : entry.solutions.size();
    Rendered rendered =
        wanted && !too_near.at(number)
            ? renderer.render(entry)
            : Rendered{.dropped = std::vector<std::string>(count, wanted ? "like_held_out" : "other_split")};
    status.advance(!rendered.records.empty(), false);
    return std::pair(std::move(rendered), held_out);
  };
  for_each_entry(*source, options.threads, render, [&](const std::pair<Rendered, bool>& result, size_t /*number*/) {
    const auto& [rendered, held_out] = result;
    Output& target = eval_output && held_out ? *eval_output : output;
    for (const Record& record : rendered.records) target.add(record);
    for (const std::string& reason : rendered.dropped) ++summary.dropped[reason];
    summary.read += std::ssize(rendered.records) + std::ssize(rendered.dropped);
    summary.without_reasoning += rendered.without_reasoning;
    summary.unjudged += rendered.unjudged;
  });
  summary.written = output.count();
  summary.written_eval = eval_output ? eval_output->count() : 0;
  // A small dataset may well have nothing on one side of the split.
  if (summary.written + summary.written_eval == 0 && !summary.dropped.contains("other_split"))
    refuse_to_write_nothing(options, summary);
  // Neither side is replaced unless both can be, or the two might be of different splits.
  output.finish();
  if (eval_output) eval_output->finish();
  output.publish();
  if (eval_output) eval_output->publish();
  return summary;
}

}  // namespace kettlecorn::exporting
