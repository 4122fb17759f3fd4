#include <map>

#include "cli/commands.hpp"
#include "cli/env_flags.hpp"
#include "serve/replay.hpp"
#include "util/error.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

// A stored setting's flag has the setting's name, except for these.
bool is_given(const GivenFlags& given, const std::string& term) {
  static const std::map<std::string, FlagNames> flags = {
      {"precision_given", {"--precision"}},
      {"shrink", {"--no-shrink"}},
      {"timing", {"--no-timing"}},
      {"by_kernel_share", {"--weight-by-kernel-share"}},
      {"improvement_only", {"--improvement-only", "--pay-every-answer"}}};
  return flags.contains(term) ? given.has_any(flags.at(term)) : given.has("--" + replace_all(term, "_", "-"));
}

}  // namespace

std::function<int()> declare_episodes(Arguments& arguments) {
  const auto flags = std::make_shared<EnvFlags>();
  const auto options = std::make_shared<env::ReplayOptions>();
  arguments.add("DIR", options->source, "The --run-dir of serve, or one file in it; else its default");
  arguments.add("-o,--output", options->output, "Write the episodes to this JSON Lines file");
  arguments.add("--task-id", options->task_id, "Take only this task's episodes").placeholder("ID");
  arguments.flag("--solved", options->only_solved, "Take only the episodes that have a correct step");
  arguments.flag("--judge", options->judge_again,
                 "Judge every step again, under the server's settings but for the flags below that you give");
  FlagNames for_judging = arguments.flags_declared_by([&] { flags->declare(arguments); });
  std::erase(for_judging, "--json");
  return [=] {
    const GivenFlags given = flags->common.given;
    if (!options->judge_again) given.refuse(for_judging, "without --judge");
    options->is_asked = [given](const std::string& term) { return is_given(given, term); };
    if (options->source.empty()) options->source = env::default_run_folder();
    options->asked = flags->terms();
    options->rules = flags->rules();
    options->workers = flags->common.worker_settings();
    options->jobs = flags->common.jobs;
    options->json = flags->common.json;
    if (const int64_t failed = env::replay(*options); failed > 0) {
      throw InternalError("an internal error left " + format_count(failed, "step") + " unjudged");
    }
    return 0;
  };
}

}  // namespace kettlecorn
