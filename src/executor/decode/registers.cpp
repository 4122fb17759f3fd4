#include <algorithm>
#include <map>
#include <span>

#include "executor/decode/builder.hpp"

namespace kettlecorn::executor {
namespace {

constexpr size_t kNever = std::numeric_limits<size_t>::max();

struct Life {
  size_t first = kNever;  // kNever: not made in the body, so it lives throughout
  size_t last = 0;
};

std::vector<Life> lives_in(const Program& program) {
  std::vector<Life> lives(program.registers.size());
  for (size_t at = 0; at < program.body.size(); ++at) {
    const Instruction& instruction = program.body[at];
    for (const Register in : std::span(instruction.in.data(), instruction.arity)) lives[in].last = at;
    if (instruction.out != kNoRegister) lives[instruction.out] = {std::min(lives[instruction.out].first, at), at};
    if (instruction.op != Op::loop_next && instruction.op != Op::repeat) continue;
    // What a loop takes from outside must last until its final round.
    const auto start = static_cast<size_t>(instruction.number);
    for (Life& life : lives) {
      if (life.first < start && life.last >= start) life.last = at;
    }
  }
  return lives;
}

}  // namespace

void share_registers(Program& program) {
  const std::vector<Life> lives = lives_in(program);
  std::vector<Register> renamed(lives.size(), kNoRegister);
  std::vector<std::vector<Register>> dying(program.body.size());
  std::vector<RegisterShape> shared;
  for (Register old = 0; old < lives.size(); ++old) {
    if (lives[old].first != kNever) {
      dying[lives[old].last].push_back(old);
      continue;
    }
    renamed[old] = static_cast<Register>(shared.size());
    shared.push_back(program.registers[old]);
  }

  std::map<RegisterShape, std::vector<Register>> idle;
  for (size_t at = 0; at < program.body.size(); ++at) {
    Instruction& instruction = program.body[at];
    const Register out = instruction.out;
    if (instruction.op == Op::atomic) instruction.flag = lives[out].last > at;
    if (instruction.op == Op::move) {
      const Register in = instruction.in[0];
      instruction.flag =
          lives[in].first != kNever && lives[in].last == at && program.registers[in] == program.registers[out];
    }
    if (out != kNoRegister && lives[out].first == at) {
      std::vector<Register>& candidates = idle[program.registers[out]];
      if (candidates.empty()) {
        candidates.push_back(static_cast<Register>(shared.size()));
        shared.push_back(program.registers[out]);
      }
      renamed[out] = candidates.back();
      candidates.pop_back();
    }
    for (const Register old : dying[at]) idle[program.registers[old]].push_back(renamed[old]);
  }

  for (std::vector<Instruction>* code : {&program.prologue, &program.body}) {
    for (Instruction& instruction : *code) {
      if (instruction.out != kNoRegister) instruction.out = renamed[instruction.out];
      for (Register& in : std::span(instruction.in.data(), instruction.arity)) in = renamed[in];
    }
  }
  program.registers = std::move(shared);
}

}  // namespace kettlecorn::executor
