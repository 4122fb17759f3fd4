#include "generate/generate.hpp"

#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/llm_flags.hpp"
#include "cli/run_flags.hpp"
#include "cli/selection_flags.hpp"
#include "cli/unused_flags.hpp"
#include "llm/endpoint.hpp"
#include "util/error.hpp"

namespace kettlecorn {
namespace {

void check_generate_flags(const CommonOptions& common, const GenerateOptions& options) {
  const GivenFlags& given = common.given;
  check_task_flags(given, [&] { return kinds_in(options.tasks, options.selection, common); });
  if (options.prompt_template.empty() && options.client.system.empty())
    given.refuse({"--drop-start-token"}, "without a --template");
  if (options.turns > 1) return;
  given.remark({"--stop-when-correct", "--device", "--tolerance", "--no-shrink", "--target-check", "--executor-seconds",
                "--trials", "--baseline", "--no-timing", "--timeout", "--gpu-timeout", "--jobs", "--profile"},
               "with one turn, where nothing is judged (see --turns, --concurrency and --request-timeout)");
  if (llm::api_of(options.client) == llm::Api::Anthropic) given.remark({"--seed"}, "with Anthropic's API");
}

}  // namespace

std::function<int()> declare_generate(Arguments& arguments) {
  struct Flags {
    GenerateOptions options;
    RunFlags run;
    SelectionFlags subset;
    LlmFlags llm;
    bool dry_run = false;
  };
  const auto flags = std::make_shared<Flags>();
  GenerateOptions& options = flags->options;
  arguments.add("--tasks", options.tasks, kSetHelp).required().placeholder("SET");
  flags->subset.declare(arguments);
  arguments.add("-k,--samples", options.samples, "The answers for each task").range(1, 1e6).placeholder("K");
  arguments.add("--turns", options.turns, "Above 1, each answer is judged and the model hears the verdict")
      .range(1, 1000)
      .placeholder("N");
  arguments.flag("--stop-when-correct", options.stop_when_correct, "Use no further turn to make an answer faster");
  arguments.add_choice("--language", language_names(), 0, "What the prompt asks for",
                       [&options](size_t index) { options.language = all_languages()[index]; });
  arguments
      .add("--template", options.prompt_template, "A prompt of your own with {task} in it, or KernelLLM's kernelllm.py")
      .placeholder("FILE");
  arguments.flag("--drop-start-token", flags->llm.client.drop_start_token,
                 "Leave out the template's start token, for a server that always adds its own");
  arguments.flag("--dry-run", flags->dry_run, "Print the exact prompts, and stop");
  flags->llm.declare(arguments);
  flags->run.declare(arguments, "Gets the answers, as KernelBench names them, and their trajectories", true);
  flags->run.common.declare_profile(arguments);
  arguments.describe("--seed", "Each request's seed is made from this, as are the judge's; without it none is sent");
  return [flags] {
    GenerateOptions chosen = flags->options;
    chosen.selection = flags->subset.selection();
    chosen.client = flags->llm.options();
    chosen.run = flags->run.options();
    check_generate_flags(flags->run.common, chosen);
    if (flags->dry_run) {
      print_prompts(chosen, flags->run.common.json);
      return 0;
    }
    if (chosen.run.folder.empty()) throw UserError("--run-dir is required, unless --dry-run is given");
    const GenerateReport report = generate(chosen);
    fmt::print("{}", flags->run.common.json ? report.json : report.text);
    std::fflush(stdout);
    if (report.stop) std::rethrow_exception(report.stop);
    return 0;
  };
}

}  // namespace kettlecorn
