#include "executor/capacity.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "executor/decode/decoder.hpp"
#include "executor/run/machine.hpp"

namespace kettlecorn::executor {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();

std::vector<bool> derived_from(const Program& program, size_t parameter) {
  std::vector<bool> derived(program.registers.size());
  derived[parameter] = program.parameter_types[parameter].is_pointer();
  for (bool grown = derived[parameter]; std::exchange(grown, false);) {
    for (const std::vector<Instruction>* code : {&program.prologue, &program.body}) {
      for (const Instruction& in : *code) {
        if (in.out == kNoRegister || derived[in.out] || in.op == Op::load || in.op == Op::atomic) continue;
        const auto is_derived = [&](Register each) { return derived[each]; };
        if (std::any_of(in.in.begin(), in.in.begin() + in.arity, is_derived)) derived[in.out] = grown = true;
      }
    }
  }
  return derived;
}

// Of the loop that `end` closes. They are known if its bounds are the same throughout the launch.
double most_rounds(const Program& program, const Instruction& end, const std::vector<bool>& varies,
                   const Value* values) {
  if (end.op != Op::loop_next) return kUnbounded;
  const auto start = std::ranges::find(program.body, end.in[0], &Instruction::out);
  if (start == program.body.end() || start->op != Op::move) return kUnbounded;
  const std::array<Register, 3> bounds{start->in[0], end.in[1], end.in[2]};
  if (std::ranges::any_of(bounds, [&](Register each) { return varies[each] || first_lane(values[each]) < 0; })) {
    return kUnbounded;
  }
  const auto bound = [&](size_t which) { return static_cast<double>(first_lane(values[bounds[which]])); };
  return bound(2) == 0 ? kUnbounded : std::max(1.0, std::ceil((bound(1) - bound(0)) / bound(2)));
}

}  // namespace

Capacity::Capacity(const Module& module, const Routines& routines, int warps)
    : program_(translate(module, routines, warps)), varies_(program_.registers.size()) {
  for (const Instruction& in : program_.body) {
    if (in.out != kNoRegister) varies_[in.out] = true;
  }
  for (size_t i = 0; i < program_.parameter_types.size(); ++i) derived_.push_back(derived_from(program_, i));
}

std::vector<double> Capacity::bytes(std::span<const Argument> arguments, const ProgramId& grid) const {
  if (program_.adopts_addresses) return {};
  std::vector<double> most(derived_.size());
  if (!is_launchable(program_, arguments, grid)) return most;
  const LaunchOptions options{.grid = grid};
  Memory memory(arguments, {}, false);
  Worker worker{program_, options, memory, arguments};
  const Machine machine(worker);  // it runs the prologue

  const std::vector<Instruction>& body = program_.body;
  std::vector<double> times(body.size(), 1.0 * grid[0] * grid[1] * grid[2]);
  for (size_t at = 0; at < body.size(); ++at) {
    if (body[at].op != Op::loop_next && body[at].op != Op::repeat) continue;
    const double rounds = most_rounds(program_, body[at], varies_, machine.values);
    for (auto inside = static_cast<size_t>(body[at].number); inside < at; ++inside) times[inside] *= rounds;
  }
  for (size_t at = 0; at < body.size(); ++at) {
    const Instruction& in = body[at];
    if (in.op != Op::store && in.op != Op::atomic) continue;
    const double stored = std::ldexp(times[at] * program_.registers[in.in[2]].width, in.bits);
    bool has_target = false;
    for (size_t i = 0; i < most.size(); ++i) {
      if (!derived_[i][in.in[0]]) continue;
      most[i] += stored;
      has_target = true;
    }
    if (!has_target) return {};
  }
  return most;
}

}  // namespace kettlecorn::executor
