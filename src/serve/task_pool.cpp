#include "serve/task_pool.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "spec/split.hpp"
#include "synth/sampler.hpp"
#include "util/hash.hpp"

namespace kettlecorn::env {
namespace {

constexpr int kBuiltInForEachLevel = 250;

struct Level {
  synth::Range core;
  synth::Range supporting;
};
constexpr std::array kBuiltInLevels = {Level{{0, 0}, {1, 3}}, Level{{1, 1}, {1, 4}}};

}  // namespace

Problem::Problem(Task given, std::optional<Rules> asked, int eval_percent)
    : task(std::move(given)),
      split(split_of(split_id(task), eval_percent)),
      rules(asked.value_or(task.is_multi_rank() ? Rules::Mixed : Rules::Strict)),
      key(task.digest()) {}

TaskPool::TaskPool(std::vector<Task> tasks, std::optional<Rules> rules, int eval_percent)
    : rules_(rules), splits_{{Split::All, {}}, {Split::Train, {}}, {Split::Eval, {}}} {
  for (Task& task : tasks) {
    const auto problem = std::make_shared<Problem>(std::move(task), rules, eval_percent);
    if (!by_id_.emplace(problem->task.name, problem).second) continue;
    splits_[Split::All].push_back(problem);
    splits_[problem->split].push_back(problem);
  }
}

std::shared_ptr<Problem> TaskPool::find(const std::string& id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

std::shared_ptr<Problem> TaskPool::draw(Split split, std::mt19937_64& random) const {
  const auto& problems = in(split);
  if (std::ranges::none_of(problems, [](const auto& problem) { return problem->error.empty(); })) return nullptr;
  while (true) {
    const auto& problem = problems[random() % problems.size()];
    if (problem->error.empty()) return problem;
  }
}

std::vector<Task> built_in_tasks(uint64_t seed, bool for_gpu) {
  std::vector<Task> tasks;
  int64_t level = 0;
  for (const auto& [core, supporting] : kBuiltInLevels) {
    ++level;
    const synth::SamplerOptions options{core, supporting, for_gpu ? synth::TaskSize::Large : synth::TaskSize::Small};
    for (int number = 1; number <= kBuiltInForEachLevel; ++number) {
      const std::string place = fmt::format("synth{}/{}", level, number);
      synth::SampledTask sampled = synth::sample_task(hash64(place, seed), options);
      tasks.push_back({{place + "_" + sampled.name, level, number}, std::move(sampled.source), "Model"});
    }
  }
  return tasks;
}

}  // namespace kettlecorn::env
