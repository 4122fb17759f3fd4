#include "executor/ir/rewrites.hpp"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

namespace kettlecorn::executor {
namespace {

// Inner blocks come before the block that holds them.
void for_each_block(Region& region, const std::function<void(Block&)>& visit) {
  for (Block& block : region) {
    for (Operation& op : block.operations) {
      for (Region& inner : op.regions) for_each_block(inner, visit);
    }
    visit(block);
  }
}

void close_loop(Operation& loop) {
  std::vector<Operation>& body = loop.regions.front().front().operations;
  if (body.empty() || loop.operands.size() != loop.bound.size() + 2 || loop.bound.empty()) return;
  std::set<std::string> inside(loop.bound.begin(), loop.bound.end());
  for (const Operation& op : body) inside.insert(op.results.begin(), op.results.end());

  std::vector<Operation> start;
  const auto add = [&](const char* name, std::vector<std::string> operands, const Type& type) {
    const std::string result = loop.bound.front() + " " + std::to_string(start.size());
    start.push_back({.name = name, .results = {result}, .operands = std::move(operands), .types = {type}});
    return result;
  };
  const Type wide{Scalar::i64, 0, {}};
  const auto widened = [&](const std::string& name) { return add("arith.extsi", {name}, wide); };
  const std::string distance = add("arith.subi", {widened(loop.bound[0]), widened(loop.operands[0])}, wide);
  const std::string round = add("arith.divsi", {distance, widened(loop.operands[2])}, wide);

  for (size_t i = 1; i < loop.bound.size() && i <= body.back().operands.size(); ++i) {
    const auto advance = std::ranges::find(body, std::vector{body.back().operands[i - 1]}, &Operation::results);
    if (advance == body.end() || (advance->name != "tt.addptr" && advance->name != "arith.addi")) continue;
    if (advance->operand(0) != loop.bound[i] || inside.contains(advance->operand(1))) continue;
    std::string total = add("arith.muli", {widened(advance->operand(1)), round}, wide);
    if (advance->name == "arith.addi") total = add("arith.trunci", {total}, advance->last_type());
    add(advance->name.c_str(), {loop.operands[i + 2], total}, advance->last_type());
    std::swap(start.back().results.front(), loop.bound[i]);
  }
  body.insert(body.begin(), start.begin(), start.end());
}

void widen(std::vector<Type>& types) {
  for (Type& type : types) {
    if (type.is(Scalar::i32)) type.scalar = Scalar::i64;
  }
}

bool mixes_bits(const Operation& op) {
  return op.name == "tt.mulhiui" || (op.name == "arith.xori" && !op.last_type().is(Scalar::i1));
}

void widen_block(Block& block) {
  for (Operation& op : std::exchange(block.operations, {})) {
    widen(op.types);
    const bool stays_narrow =
        op.name == "tt.make_range" || op.name == "tt.get_program_id" || op.name == "tt.get_num_programs";
    const Operation extension{.name = "arith.extsi", .results = op.results, .operands = op.results, .types = op.types};
    block.operations.push_back(std::move(op));
    if (stays_narrow) block.operations.push_back(extension);
  }
}

}  // namespace

void close_advances(Module& module) {
  for (Function& function : module.functions) {
    for_each_block(function.body, [](Block& block) {
      for (Operation& op : block.operations) {
        if (op.name == "scf.for" && !op.regions.empty()) close_loop(op);
      }
    });
  }
}

bool widen_integers(Module& module) {
  bool hashes = false;
  for (Function& function : module.functions) {
    widen(function.types);
    for_each_block(function.body, [&](Block& block) {
      hashes |= std::ranges::any_of(block.operations, mixes_bits);
      widen_block(block);
    });
  }
  return !hashes;
}

}  // namespace kettlecorn::executor
