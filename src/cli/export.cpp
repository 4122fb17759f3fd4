#include "export/export.hpp"

#include <fmt/core.h>

#include "build/row_checks.hpp"
#include "cli/arguments.hpp"
#include "cli/commands.hpp"
#include "cli/run_flags.hpp"
#include "cli/selection_flags.hpp"
#include "export/format.hpp"
#include "serve/episode_trajectories.hpp"
#include "util/hash.hpp"
#include "util/json.hpp"
#include "util/table.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

enum class PromptRules : uint8_t { Auto, Mixed, Strict };
constexpr auto kPromptRules = names_of<PromptRules>("auto", "mixed", "strict");

struct ExportFlags {
  exporting::Options options = {.format = &exporting::all_formats().front()};
  PromptRules rules = PromptRules::Auto;
  std::string licences;
  bool judges = true;
  bool keep_benchmarks = false;
  RunFlags run;

  void declare(Arguments& arguments) {
    arguments
        .add(
            "source", options.source,
            "A Parquet file of ours or KernelBook's, or the run folder of build, trajectories, generate, eval or serve")
        .required()
        .placeholder("DATASET");
    arguments.add("-o,--output", options.output, "The file to write, or the folder for tasks").required();
    arguments.flag("--overwrite", options.overwrite,
                   "Replace a file that is not an export, or an export with an empty one");
    arguments.flag("--partial", options.partial, "Export what an unfinished generate or eval has so far");
    std::vector<std::string> formats;
    for (const exporting::Format& format : exporting::all_formats()) formats.emplace_back(format.name);
    arguments.add_choice(
        "--format", formats, 0,
        "Single answers, Alpaca's JSON, KernelBench's tasks, conversations, or better and worse answers",
        [this](size_t index) { options.format = &exporting::all_formats()[index]; });
    arguments.choice("--style", options.style, exporting::kStyles, "Messages, or a prompt and a completion");
    arguments.choice("--rules", rules, kPromptRules, "The rules in the prompt; strict takes only pure answers");
    arguments.add("--template", options.prompt_template, "A prompt of your own, as for generate").placeholder("FILE");
    arguments.add("--system", options.system, "A system message").placeholder("TEXT");
    arguments.flag("--bare", options.bare, "Give answers as plain code, with no fence");
    arguments.flag("--pure", options.pure, "Take only answers that pass strict rules");
    arguments.flag("--permissive", options.permissive, "Take only rows whose licences are known and all permissive");
    arguments
        .add("--license,--licence", licences,
             "Take only rows whose licences are all among these, such as MIT,Apache-2.0")
        .placeholder("LIST");
    arguments.add("--max-chars", options.max_chars, "The limit for a prompt and its answer together; 0 is none")
        .range(0, 1e15)
        .placeholder("N");
    arguments.add("--audit", options.audit, "Take only the rows that this run of audit found correct")
        .placeholder("DIR");
    arguments.choice("--split", options.split, kSplits,
                     "Write only this split; train loses the near-duplicates of eval");
    arguments.add("--eval-output", options.eval_output, "Write the eval split here, and the train split to --output");
    declare_eval_percent(arguments, options.eval_percent);
    arguments.add("--best", options.best, "From a model's answers, the fastest K correct ones for each task")
        .range(1, 1e6)
        .placeholder("K");
    arguments.flag("--reasoning", options.reasoning,
                   "Put a model's reasoning, or a written pair's plan, before the answer, in <think>");
    declare_checks(arguments);
  }

  // These bear on the rows that no build has verified, such as KernelBook's.
  void declare_checks(Arguments& arguments) {
    CommonOptions& common = run.common;
    common.judge.timing = false;
    arguments.flag("--no-judge", judges, "Write rows that no build has verified without judging them", false);
    arguments.flag("--keep-benchmarks", keep_benchmarks, "Keep such rows if they match a task of KernelBench");
    arguments.add("--run-dir", run.folder, "Where their verdicts are kept, to resume from; by default in the cache")
        .placeholder("DIR");
    arguments.choice("--device", common.judge.device, kDevices,
                     "Where they are judged; auto takes a GPU if there is one");
    arguments.add("--timeout", common.judge.timeout_seconds, "The limit for judging one")
        .range(0.1, 1e6)
        .placeholder("SECONDS");
    common.declare_memory(arguments);
    arguments.add("-j,--jobs", common.jobs, "How many jobs run at once").range(1, 4096);
    arguments.flag("--allow-weak-sandbox", common.allow_weak_sandbox, "Run even if the kernel cannot confine workers");
    arguments.flag("--json", common.json, "Print the counts as JSON");
  }

  void check_flags(const GivenFlags& given) const {
    if (options.format->holds_tasks() && options.max_chars == 0)
      given.remark({"--template", "--system", "--bare", "--reasoning"}, "with --format tasks");
    if (!options.format->has_styles) given.remark({"--style"}, "except with --format sft, turns or preference");
    if (options.format->unit == exporting::Unit::Conversation)
      given.refuse({"--template", "--rules", "--bare", "--best"},
                   "with --format turns, which gives each conversation as it was");
    if (options.split == Split::All && options.eval_output.empty())
      given.remark({"--eval-percent"}, "without --split or --eval-output");
    if (!judges) given.remark({"--device"}, "with --no-judge");
  }

  RunOptions for_checks() const {
    RunOptions result = run.options();
    if (result.folder.empty())
      result.folder = cache_folder() / "exports" / hash_hex({fs::absolute(options.source).lexically_normal().string()});
    return result;
  }

  exporting::Options chosen(RowChecks& checks) const {
    exporting::Options result = options;
    if (!is_present(options.source / "kettlecorn.sqlite")) result.episodes = env::episodes_in(options.source);
    if (rules != PromptRules::Auto) result.rules = kRules.find(kPromptRules.of(rules));
    for (const std::string_view name : split(licences, ',')) {
      if (!trim(name).empty()) result.licences.emplace_back(trim(name));
    }
    result.workers = run.common.worker_settings();
    result.threads = run.common.jobs;
    if (!keep_benchmarks)
      result.matches_benchmark = [&checks](const Task& task) { return checks.matches_benchmark(task); };
    if (judges)
      result.judge = [&checks](const Task& task, const std::string& code) { return checks.judge(task, code); };
    return result;
  }
};

std::string describe(const exporting::Options& options, const exporting::Summary& summary) {
  Table table = {
      {options.format->unit == exporting::Unit::Solution ? "answers" : "examples", std::to_string(summary.read)}};
  for (const auto& [reason, count] : summary.dropped) table.push_back({"dropped: " + reason, std::to_string(count)});
  std::string text = format_table(table);
  const char* noun = options.format->holds_tasks() ? "task" : "example";
  text += fmt::format("wrote {} to {}\n", format_count(summary.written, noun), options.output.string());
  if (!options.eval_output.empty()) {
    text += fmt::format("wrote {} to {}\n", format_count(summary.written_eval, noun), options.eval_output.string());
  }
  if (summary.without_reasoning > 0)
    text += fmt::format("{} had no reasoning\n", format_count(summary.without_reasoning, noun));
  return text;
}

}  // namespace

std::function<int()> declare_export(Arguments& arguments) {
  const auto flags = std::make_shared<ExportFlags>();
  flags->declare(arguments);
  return [flags, given = arguments.given()] {
    flags->check_flags(given);
    RowChecks checks(flags->for_checks());
    const exporting::Options options = flags->chosen(checks);
    const exporting::Summary summary = exporting::write_export(options);
    if (summary.unjudged > 0) {
      fmt::print(stderr, "kettlecorn: {} of these answers have not been judged, and may be wrong\n", summary.unjudged);
    }
    const Json counts = {{"format", 1},
                         {"read", summary.read},
                         {"written", summary.written},
                         {"written_eval", summary.written_eval},
                         {"dropped", summary.dropped},
                         {"without_reasoning", summary.without_reasoning}};
    fmt::print("{}", flags->run.common.json ? dump_json(counts, 2) + '\n' : describe(options, summary));
    return 0;
  };
}

}  // namespace kettlecorn
