#include <algorithm>
#include <set>

#include "executor/run/machine.hpp"

namespace kettlecorn::executor {
namespace {

constexpr int kDiagonalSteps = 8;  // an offset that wraps twice is back in bounds, so the ends are not enough
constexpr uint64_t kFewRounds = uint64_t{1} << 10;
constexpr uint64_t kManyRounds = uint64_t{1} << 22;

// The grid's corners, and some programs between the first and the last. The last comes first.
std::set<uint64_t, std::greater<>> chosen_programs(const ProgramId& grid) {
  std::set<uint64_t, std::greater<>> numbers;
  const auto choose = [&](uint64_t x, uint64_t y, uint64_t z) {
    const auto along = [&](size_t axis, uint64_t steps) { return (grid[axis] - 1) * steps / kDiagonalSteps; };
    numbers.insert((along(2, z) * grid[1] + along(1, y)) * grid[0] + along(0, x));
  };
  for (int step = 1; step < kDiagonalSteps; ++step) choose(step, step, step);
  for (const int x : {0, kDiagonalSteps}) {
    for (const int y : {0, kDiagonalSteps}) {
      for (const int z : {0, kDiagonalSteps}) choose(x, y, z);
    }
  }
  return numbers;
}

}  // namespace

void check_addresses(const Program& program, std::span<const Argument> arguments, const LaunchOptions& options) {
  if (!is_launchable(program, arguments, options.grid)) return;
  Memory memory(arguments, {}, false);
  Worker worker{program, options, memory, arguments};
  worker.should_stop = options.should_stop;
  Machine machine(worker);
  // A loop whose rounds cannot be skipped is followed far only where an offset could wrap, and in one program.
  const bool may_wrap = std::ranges::any_of(arguments, [](const Argument& each) {
    return each.element_bytes != 0 && (each.end - each.begin) / each.element_bytes > uint64_t{1} << 31;
  });
  uint64_t rounds = may_wrap ? kManyRounds : kFewRounds;
  for (const uint64_t number : chosen_programs(options.grid)) {
    for (const bool guess : {true, false}) {
      worker.tick_limit = worker.ticks + std::exchange(rounds, kFewRounds);
      try {
        machine.guess = guess;
        machine.start(number);
        machine.resume();
      } catch (const OutOfTicks&) {  // NOLINT(bugprone-empty-catch): the rest of this program goes unchecked
      } catch (const Fault& fault) {
        if (fault.kind != FaultKind::endless) throw;  // a wait for another program looks endless here
      }
      if (!machine.has_guessed) break;
    }
  }
}

}  // namespace kettlecorn::executor
