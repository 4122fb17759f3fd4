#include "executor/addresses.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "executor/count.hpp"
#include "executor/decode/decoder.hpp"
#include "executor/ir/rewrites.hpp"

// Cuts a kernel down to what computes its addresses, so that it can run with no memory behind its tensors.
namespace kettlecorn::executor {
namespace {

bool is_access(Op op) { return op == Op::load || op == Op::store || op == Op::atomic; }

bool jumps(Op op) {
  return op == Op::jump || op == Op::jump_unless || op == Op::guess || op == Op::loop_enter || op == Op::loop_next ||
         op == Op::repeat;
}

std::span<const Register> operands_of(const Instruction& in) { return {in.in.data(), in.arity}; }

bool reads_any(const Instruction& in, const std::vector<bool>& registers) {
  return std::ranges::any_of(operands_of(in), [&](Register each) { return registers[each]; });
}

// The registers whose values depend on what memory holds, or on where it lies.
std::vector<bool> unknown_registers(const Program& program) {
  std::vector<bool> unknown(program.registers.size());
  for (bool grown = true; std::exchange(grown, false);) {
    for (const std::vector<Instruction>* code : {&program.prologue, &program.body}) {
      for (const Instruction& in : *code) {
        if (in.out == kNoRegister || unknown[in.out]) continue;
        if (is_access(in.op) || in.op == Op::adopt || reads_any(in, unknown)) unknown[in.out] = grown = true;
      }
    }
  }
  return unknown;
}

// What an instruction becomes when there is no memory, if anything.
std::optional<Instruction> without_memory(const Program& program, Instruction in, const std::vector<bool>& unknown) {
  if (is_access(in.op)) {
    in.element = integer_of_width(program.registers[in.in[2]].width);
    in.number = static_cast<int64_t>(std::exchange(in.op, Op::probe));
    in.out = kNoRegister;
    in.arity = 2;
    in.in = {in.in[0], in.in[1]};
  }
  if (in.op == Op::print || (in.op == Op::assertion && !in.flag)) return std::nullopt;
  if (in.out != kNoRegister && unknown[in.out]) return std::nullopt;
  if (!reads_any(in, unknown)) return in;
  if (in.op != Op::jump_unless && in.op != Op::loop_enter) return std::nullopt;
  return Instruction{.op = Op::guess, .flag = in.op == Op::loop_enter, .number = in.number};
}

using Code = std::vector<std::optional<Instruction>>;

void drop_unused(Code& code, size_t register_count) {
  std::vector<bool> used(register_count);
  for (bool grown = true; std::exchange(grown, false);) {
    for (auto in = code.rbegin(); in != code.rend(); ++in) {
      if (!*in || ((*in)->out != kNoRegister && !used[(*in)->out])) continue;
      for (const Register each : operands_of(**in)) {
        if (!used[each]) used[each] = grown = true;
      }
    }
  }
  for (std::optional<Instruction>& in : code) {
    if (in && in->out != kNoRegister && !used[in->out]) in.reset();
  }
}

std::vector<Instruction> closed_up(const Code& code) {
  std::vector<Instruction> kept;
  std::vector<int64_t> moved_to;
  for (const std::optional<Instruction>& in : code) {
    moved_to.push_back(std::ssize(kept));
    if (in) kept.push_back(*in);
  }
  for (Instruction& in : kept) {
    if (jumps(in.op)) in.number = moved_to.at(in.number);
  }
  return kept;
}

bool rounds_are_independent(std::span<const Instruction> loop) {
  std::set<Register> from_before;
  std::set<Register> written;
  for (const Instruction& in : loop) {
    for (const Register each : operands_of(in)) {
      if (!written.contains(each)) from_before.insert(each);
    }
    if (from_before.contains(in.out) || in.op == Op::insert) return false;
    written.insert(in.out);
  }
  return true;
}

// For a product, and for an access whose address depends on memory, of which every lane counts.
std::optional<Instruction> tally_of(const Program& program, const Instruction& in) {
  const auto tally = [](Tally kind, int64_t amount) {
    return Instruction{.op = Op::tally, .number = amount, .axis = {static_cast<uint8_t>(kind)}};
  };
  if (in.op == Op::dot)
    return tally(in.flag ? Tally::on_tensor_cores : Tally::off_tensor_cores,
                 int64_t{2} << (in.bits + in.product.depth));
  if (!is_access(in.op)) return std::nullopt;
  return tally(in.op == Op::load ? Tally::loaded : Tally::stored,
               int64_t{program.registers[in.in[2]].width} << in.bits);
}

Program cut_down(const Module& module, const Routines& routines, int warps, bool counts = false) {
  Program program = translate(module, routines, warps);
  const std::vector<bool> unknown = unknown_registers(program);
  Code code;
  for (const Instruction& in : program.body) {
    const std::optional<Instruction> kept = without_memory(program, in, unknown);
    code.push_back(kept || !counts ? kept : tally_of(program, in));
  }
  drop_unused(code, program.registers.size());
  program.body = closed_up(code);
  for (size_t at = 0; at < program.body.size(); ++at) {
    Instruction& in = program.body[at];
    if (in.op != Op::loop_next || counts) continue;
    in.skips_rounds = rounds_are_independent(std::span(program.body).subspan(in.number, at - in.number));
  }
  share_registers(program);
  return program;
}

}  // namespace

Program decode_for_counting(const Module& module, const Routines& routines, int warps) {
  return cut_down(module, routines, warps, true);
}

AddressPrograms decode_addresses(Module module, const Routines& routines, int warps) {
  close_advances(module);
  AddressPrograms programs{cut_down(module, routines, warps)};
  try {
    if (widen_integers(module)) programs.widened = cut_down(module, routines, warps);
  } catch (const InvalidKernel&) {  // NOLINT(bugprone-empty-catch): some operation needs its 32 bits
  } catch (const Unsupported&) {    // NOLINT(bugprone-empty-catch): likewise
  }
  return programs;
}

}  // namespace kettlecorn::executor
