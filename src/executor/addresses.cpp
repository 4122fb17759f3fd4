#include "executor/addresses.hpp"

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

// Runs programs of one launch as far as their addresses.
class Prober {
 public:
  Prober(const Program& program, std::span<const Argument> arguments, const ProgramId& grid)
      : options_{.grid = grid},
        memory_(arguments, {}, false),
        worker_{program, options_, memory_, arguments},
        machine_(worker_) {}

  // Returns the sum of the addresses on each line.
  std::vector<uint64_t> run(uint64_t number, uint64_t rounds) {
    worker_.address_sums.assign(worker_.program.lines.size(), 0);
    for (const bool guess : {true, false}) {
      worker_.ticks = 0;
      worker_.tick_limit = rounds;
      try {
        machine_.guess = guess;
        machine_.start(number);
        machine_.resume();
      } catch (const OutOfTicks&) {  // NOLINT(bugprone-empty-catch): the rest of this program goes unchecked
      } catch (const Fault& fault) {
        if (fault.kind != FaultKind::endless) throw;  // a wait for another program looks endless here
      }
      if (!machine_.has_guessed) break;
    }
    return worker_.address_sums;
  }

 private:
  LaunchOptions options_;
  Memory memory_;
  Worker worker_;
  Machine machine_;
};

}  // namespace

void check_addresses(const AddressPrograms& programs, std::span<const Argument> arguments, const ProgramId& grid) {
  const Program& program = programs.written;
  if (!is_launchable(program, arguments, grid)) return;
  Prober written(program, arguments, grid);
  std::optional<Prober> widened;
  if (programs.widened) widened.emplace(*programs.widened, arguments, grid);
  // A loop whose rounds cannot be skipped is followed far only where an offset could wrap, and in one program.
  const bool may_wrap = std::ranges::any_of(arguments, [](const Argument& each) {
    return each.element_bytes != 0 && (each.end - each.begin) / each.element_bytes > uint64_t{1} << 31;
  });
  std::optional<Site> overflow;
  uint64_t rounds = may_wrap ? kManyRounds : kFewRounds;
  for (const uint64_t number : chosen_programs(grid)) {
    const std::vector<uint64_t> sums = written.run(number, rounds);
    // An overflow may also stay in bounds, or mask lanes off. Then 64 bits give other addresses.
    try {
      const std::vector<uint64_t> meant = widened && !overflow ? widened->run(number, rounds) : sums;
      const auto line = static_cast<size_t>(std::ranges::mismatch(sums, meant).in1 - sums.begin());
      if (line < sums.size()) overflow = Site{program.name, program.lines[line], program_id(grid, number)};
    } catch (const Fault&) {
      widened.reset();  // the kernel needs its integers to wrap
    }
    rounds = kFewRounds;
  }
  if (overflow) throw overflow_fault(*overflow);
}

}  // namespace kettlecorn::executor
