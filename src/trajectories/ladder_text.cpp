#include "trajectories/ladder_text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "llm/prompts.hpp"
#include "util/prose.hpp"
#include "util/units.hpp"

namespace kettlecorn::trajectories {
namespace {

constexpr size_t kMostChanges = 3;
constexpr size_t kMostLaunchers = 3;

std::string bytes(double count) { return format_bytes(static_cast<uint64_t>(count)); }

std::string operations(double count) {
  const auto [scale, unit] = count >= 1e12  ? std::pair(1e12, "TFLOP")
                             : count >= 1e9 ? std::pair(1e9, "GFLOP")
                                            : std::pair(1e6, "MFLOP");
  return fmt::format("{:.4g} {}", count / scale, unit);
}

std::string launches(int64_t count) { return format_count(count, "launch", "launches"); }
std::string programs(double count) { return format_count(static_cast<int64_t>(count), "program"); }

std::string counts_text(const WorkCounts& counts) {
  std::string text =
      fmt::format(" One call makes {} with {}, which load about {} and store about {}.", launches(counts.launches),
                  programs(counts.programs), bytes(counts.loaded), bytes(counts.stored));
  if (counts.torch_launches > 0)
    text += fmt::format(" PyTorch makes {} of the launches, and moves {}.", counts.torch_launches,
                        bytes(counts.torch_bytes));
  if (const double all = counts.on_tensor_cores + counts.off_tensor_cores; all > 0) {
    text += fmt::format(" The products take {}, {:.0f}% of that on the tensor cores.", operations(all),
                        100 * counts.on_tensor_cores / all);
  }
  return text;
}

std::string limit_text(Limit limit, const WorkCounts& counts) {
  switch (limit) {
    case Limit::Arithmetic:
      return fmt::format("The products take {}, and none of it runs on the tensor cores.",
                         operations(counts.off_tensor_cores));
    case Limit::Reloads:
      return fmt::format("The programs load {}, and their tiles fetch the same operands many times over.",
                         bytes(counts.loaded));
    case Limit::ShortRows:
      return fmt::format("There are {}, and some have just one short row.", programs(counts.programs));
    case Limit::Launches:
      return fmt::format("There are {}, and part of the {} that they store is only loaded again by the next.",
                         launches(counts.launches), bytes(counts.stored));
    case Limit::Scores:
      return fmt::format("The kernels store {}, with attention's whole matrix of scores among it.",
                         bytes(counts.stored));
    case Limit::FewPrograms:
      return "A long sum is left to too few programs to fill the GPU.";
    case Limit::Copies:
      return fmt::format("PyTorch moves {} around the kernels, partly to put their operands in order.",
                         bytes(counts.torch_bytes));
    case Limit::Order:
      return "Some loads do not suit the order in which their values lie.";
    case Limit::SmallBlocks:
      return fmt::format("There are {}, and in some a thread has only one element.", programs(counts.programs));
    case Limit::Warps:
      return "Each reduction has four warps, whatever its size.";
    case Limit::Addressing:
      break;
  }
  return "The products' threads work out an address and a mask for every element that they load.";
}

}  // namespace

std::string ladder_feedback(const Verdict& verdict, const WorkCounts& counts) {
  std::string time = " It was not timed.";
  if (verdict.timing) {
    time = fmt::format("{} At the task's own sizes it takes {:.3g} ms, and the reference {:.3g} ms.",
                       verdict.workloads.empty() ? "" : " That is the mean over its workloads.",
                       verdict.timing->candidate_ms, verdict.timing->reference_ms);
  }
  return llm::correct_answer_text(verdict, time + counts_text(counts), llm::NextGoal::Faster);
}

std::string step_text(const std::vector<Decision>& decisions, const WorkCounts& before) {
  std::vector<std::pair<std::string, std::vector<std::string>>> changes;  // each with its launchers
  for (const Decision& decision : decisions) {
    auto same = std::ranges::find(changes, decision.change, &decltype(changes)::value_type::first);
    if (same == changes.end()) same = changes.insert(same, {decision.change, {}});
    if (std::ranges::count(same->second, decision.launcher) == 0) same->second.push_back(decision.launcher);
  }
  std::string text = limit_text(decisions.front().limit, before);
  for (size_t i = 0; i < std::min(changes.size(), kMostChanges); ++i) {
    const auto& [change, launchers] = changes[i];
    const bool is_same_place = i > 0 && launchers == changes[i - 1].second;
    text += is_same_place ? fmt::format(" There I also {}.", change)
                          : fmt::format(" In {}, I {}.", listed(in_backticks(launchers), kMostLaunchers), change);
  }
  return changes.size() > kMostChanges ? text + " The other changes are of the same kind." : text;
}

}  // namespace kettlecorn::trajectories
