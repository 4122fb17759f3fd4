#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "cli/selection_flags.hpp"
#include "mcp/tools.hpp"
#include "serve/serve.hpp"
#include "util/hash.hpp"

namespace kettlecorn {

std::function<int()> declare_mcp(Arguments& arguments) {
  const auto common = std::make_shared<CommonOptions>();
  const auto subset = std::make_shared<SelectionFlags>();
  const auto served = std::make_shared<env::ServeOptions>();
  arguments.add("--tasks", served->tasks, std::string(kSetHelp) + "; by default those of serve").placeholder("SET");
  subset->declare(arguments);
  common->declare(arguments);
  common->declare_profile(arguments);
  arguments.exclude({"--json", "--seed"}, "here: every message is JSON, and the seed is a secret");
  return [=] {
    served->selection = subset->selection();
    served->workers = common->worker_settings();
    common->judge.seed = random_seed();
    Judge judge(served->workers, common->judge);
    mcp::serve(mcp::judge_tools(judge, env::load_tasks(*served, judge.options().device == Device::Cuda), common->jobs));
    return 0;
  };
}

}  // namespace kettlecorn
