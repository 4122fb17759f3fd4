#include "serve/serve.hpp"

#include "cli/commands.hpp"
#include "cli/env_flags.hpp"
#include "cli/selection_flags.hpp"
#include "cli/unused_flags.hpp"

namespace kettlecorn {
namespace {

void check_serve_flags(const EnvFlags& flags, const env::ServeOptions& options) {
  const GivenFlags& given = flags.common.given;
  if (!options.store) given.remark({"--run-dir"}, "with --no-store");
  const fs::path set = env::set_to_serve(options);
  if (!set.empty())
    given.remark({"--seed"}, "with a set of tasks: it chooses the built-in ones, and inputs stay secret");
  if (!set.empty()) given.remark({"--keep-benchmarks"}, "with a set of tasks, which is served whole");
  if (given.has("--reward") && flags.reward.kind != env::RewardKind::Correctness &&
      (!flags.common.judge.timing || !may_use_gpu(flags.common))) {
    given.remark({"--reward"}, "where nothing is timed, unless it is `correctness`");
  }
  const auto has_multi_rank = [&] { return !set.empty() && kinds_in(set, options.selection, flags.common).multi_rank; };
  if (given.has_any(kMultiRankFlags) && !has_multi_rank())
    given.remark(kMultiRankFlags, "on these tasks, but only on a multi-rank one that is sent to /judge");
  if (flags.reward.by_kernel_share && (flags.rules() ? flags.rules() == Rules::Strict : !has_multi_rank()))
    given.remark({"--weight-by-kernel-share"}, "under strict rules, which leave no work to PyTorch: add --rules mixed");
}

}  // namespace

std::optional<Rules> EnvFlags::rules() const {
  return common.given.has("--rules") ? std::optional(common.judge.rules) : std::nullopt;
}

env::Terms EnvFlags::terms() const {
  if (common.given.has("--pay-every-answer")) common.given.refuse({"--improvement-only"}, "with --pay-every-answer");
  return {common.judge, reward};
}

void EnvFlags::declare(Arguments& arguments) {
  arguments.choice("--reward", reward.kind, env::kRewardKinds, "What a correct answer is paid for");
  arguments.flag("--weight-by-kernel-share", reward.by_kernel_share,
                 "Multiply the reward by the share of the work that left PyTorch");
  arguments.flag("--improvement-only", reward.improvement_only,
                 "Pay only what an answer adds to the episode's best, as by default");
  arguments.flag("--pay-every-answer", reward.improvement_only,
                 "Pay each answer in full, for a trainer that takes one step's reward and never their sum", false);
  common.judge.rules = Rules::Strict;
  common.judge.timeout_seconds = 30;
  common.judge.gpu_hold_seconds = 5;
  common.declare(arguments);
  common.declare_profile(arguments);
}

std::function<int()> declare_serve(Arguments& arguments) {
  const auto flags = std::make_shared<EnvFlags>();
  const auto subset = std::make_shared<SelectionFlags>();
  const auto options = std::make_shared<env::ServeOptions>();
  env::ServerOptions& server = options->server;
  arguments
      .add("--tasks", options->tasks, "A set of tasks; without it $KERNELBENCH_DIR, or else built-in synthetic ones")
      .placeholder("SET");
  subset->declare(arguments);
  arguments.flag("--keep-benchmarks", options->keep_benchmarks,
                 "Keep the built-in tasks that match one of KernelBench");
  arguments.add("--host", server.host, "The address to listen on; any but loopback needs a token")
      .placeholder("ADDRESS");
  arguments.add("--port", server.port, "The port to listen on; 0 takes a free one").range(0, 65535).placeholder("N");
  arguments.add("--token-file", options->token_file, "Holds the token that clients must send; else $KETTLECORN_TOKEN");
  arguments.add("--max-turns", options->max_turns, "How many answers an episode has").range(1, 1000).placeholder("N");
  arguments.add("--run-dir", options->run_folder, "Where episodes are stored; else in the user's cache folder")
      .placeholder("DIR");
  arguments.flag("--no-store", options->store, "Store no episodes", false);
  arguments.add("--deadline", options->deadline_seconds, "Every request gets a reply within this time")
      .range(0.1, 1e6)
      .placeholder("SECONDS");
  arguments.add("--queue", options->queue, "How many jobs may wait").range(0, 1e6).placeholder("N");
  arguments.add("--rate", options->rate, "How many requests an address may send in a second").range(1, 1e9);
  arguments.add("--max-message", server.max_message_kib, "The largest request").range(1, 1 << 16).placeholder("KIB");
  arguments.add("--max-connections", server.max_connections, "How many clients may be connected").range(1, 1e6);
  arguments.add("--warm-tasks", options->warm_tasks, "How many idle tasks stay loaded on each device; 0 goes by memory")
      .range(0, 4096);
  arguments.flag("--until-stdin-closes", options->until_stdin_closes, "Stop when the program that started it does");
  flags->declare(arguments);
  arguments.describe("--seed", "Chooses the built-in tasks; the seed of weights and inputs is secret");
  return [=] {
    options->selection = subset->selection();
    options->task_seed = flags->common.judge.seed;
    options->rules = flags->rules();
    options->terms = flags->terms();
    options->workers = flags->common.worker_settings();
    options->jobs = flags->common.jobs;
    options->json = flags->common.json;
    check_serve_flags(*flags, *options);
    env::serve(*options);
    return 0;
  };
}

}  // namespace kettlecorn
