#include "executor/count.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "executor/run/machine.hpp"

namespace kettlecorn::executor {

Tallies count_work(const Program& program, std::span<const Argument> arguments, const ProgramId& grid) {
  constexpr uint64_t kMostPrograms = 256;
  constexpr uint64_t kEnoughRounds = 1 << 13;
  if (!is_launchable(program, arguments, grid)) return {};
  const LaunchOptions options{.grid = grid};
  Memory memory(arguments, {}, false);
  Worker worker{program, options, memory, arguments};
  worker.address_sums.resize(program.lines.size());
  worker.wasted.resize(program.lines.size());
  Machine machine(worker);
  machine.guess = true;

  const uint64_t total = uint64_t{1} * grid[0] * grid[1] * grid[2];
  const bool takes_all = total <= kMostPrograms;
  uint64_t taken = 0;
  for (; takes_all ? taken < total : taken < kMostPrograms && worker.ticks < kEnoughRounds; ++taken) {
    // Steps of the golden ratio spread evenly, and keep in step with no axis of the grid.
    const double place = std::fmod(0.5 + static_cast<double>(taken) * std::numbers::phi, 1.0);
    machine.start(takes_all ? taken : static_cast<uint64_t>(place * static_cast<double>(total)));
    machine.resume();
  }
  worker.tallies[static_cast<size_t>(Tally::wasted)] = std::reduce(worker.wasted.begin(), worker.wasted.end());
  for (double& tally : worker.tallies) tally *= static_cast<double>(total) / static_cast<double>(taken);
  if (const auto worst = std::ranges::max_element(worker.wasted); worst != worker.wasted.end() && *worst > 0)
    worker.tallies[static_cast<size_t>(Tally::wasteful_line)] = program.lines[worst - worker.wasted.begin()].line;
  return worker.tallies;
}

}  // namespace kettlecorn::executor
