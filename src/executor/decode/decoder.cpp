#include "executor/decode/decoder.hpp"

#include <algorithm>
#include <bit>

#include "executor/decode/layouts.hpp"
#include "executor/flow.hpp"

namespace kettlecorn::executor {
namespace {

constexpr int kMaxDepth = 128;
constexpr int kMaxSteps = 1 << 21;

const Rules& rules() {
  static const Rules all = [] {
    Rules table;
    for (auto* add : {add_arithmetic_rules, add_libdevice_rules, add_shape_rules, add_combiner_rules, add_dot_rules,
                      add_effect_rules, add_control_rules, add_hint_rules, add_assembly_rules}) {
      add(table);
    }
    return table;
  }();
  return all;
}

bool ends_block(const Operation& op) {
  return op.name.ends_with(".return") || op.name == "scf.yield" || op.name == "scf.condition" || op.name == "cf.br" ||
         op.name == "cf.cond_br";
}

// Lanes change threads in these, mostly through shared memory and so across a barrier.
bool may_hold_barrier(const Operation& op) {
  constexpr std::array<std::string_view, 13> kNames{
      "tt.reduce", "tt.scan",      "tt.dot",    "tt.dot_scaled", "tt.trans",      "tt.reshape",   "tt.join",
      "tt.split",  "tt.histogram", "tt.gather", "tt.cat",        "tt.atomic_rmw", "tt.atomic_cas"};
  return std::ranges::count(kNames, op.name) > 0;
}

}  // namespace

Decoder::Decoder(const Module& module, const Routines& routines, int warps)
    : Builder(routines), module_(module), warp_bits_(std::countr_zero(static_cast<unsigned>(warps))) {
  require(warps >= 1 && warps <= 32, "a program has from 1 to 32 warps");
  program().warps = warps;
  for (auto& [access, layout] : find_layouts(module.kernel(), warp_bits_)) {
    if (program().layouts.size() == kMaxLayouts) break;
    layouts_[access] = static_cast<uint16_t>(program().layouts.size());
    program().layouts.push_back(std::move(layout));
  }
}

uint16_t Decoder::layout_of(const Operation& access) const {
  const auto found = layouts_.find(&access);
  return found == layouts_.end() ? 0 : found->second;
}

const Operand& Decoder::value(const std::string& name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) require(false, "%" + name + " is not defined");
  return found->second;
}

Operands Decoder::values(const std::vector<std::string>& names) const {
  Operands operands;
  for (const std::string& name : names) operands.push_back(value(name));
  return operands;
}

void Decoder::bind(const std::vector<std::string>& names, const Operands& operands) {
  require(names.size() == operands.size(), "it has the wrong number of results or arguments");
  for (size_t i = 0; i < names.size(); ++i) values_[names[i]] = operands[i];
}

bool Decoder::is_lanewise(const Region& region) {
  return region.size() == 1 && std::ranges::all_of(region.front().operations, [](const Operation& op) {
           const auto rule = rules().find(op.name);
           return ends_block(op) || (rule != rules().end() && rule->second.lanewise);
         });
}

// Returns the operation that ends the block. An empty `scf.yield` is not printed.
const Operation* Decoder::expand_block(const Block& block) {
  for (const Operation& op : block.operations) {
    locate(op);
    if (++steps_ > kMaxSteps) unsupported("the kernel is too long");
    if (ends_block(op)) return &op;
    const auto rule = rules().find(op.name);
    if (rule == rules().end()) unsupported();
    bind(op.results, rule->second.decode(*this, op));
    if (op.results.size() == 1) check_constancy(*this, op, value(op.results.front()));
    if (may_hold_barrier(op)) append({.op = Op::barrier});
  }
  return nullptr;
}

// Early returns give a region several blocks.
Operands Decoder::expand_branches(const Region& region) {
  struct Target {
    Operands arguments;
    std::vector<size_t> jumps;
  };
  std::map<std::string, Target> targets;
  Target exit;
  const auto jump = [&](Target& target, const std::vector<std::string>& passed) {
    require(target.jumps.empty() || target.arguments.size() == passed.size(), "it passes the wrong number of values");
    assign(target.arguments, values(passed));
    target.jumps.push_back(append({.op = Op::jump}));
  };
  for (const Block* block : forward_order(region)) {
    if (block != &region.front()) {
      for (const size_t from : targets[block->label].jumps) land_here(from);
      bind(block->arguments, targets[block->label].arguments);
    }
    const Operation* end = expand_block(*block);
    require(end == &block->operations.back() && end != nullptr, "a block does not end in a branch or a return");
    if (end->successors.size() == 2) {
      const size_t otherwise = append({.op = Op::jump_unless}, {operand(*end, 0)});
      jump(targets[end->successors[0].label], end->successors[0].operands);
      land_here(otherwise);
    }
    if (end->successors.empty()) {
      jump(exit, end->operands);
    } else {
      jump(targets[end->successors.back().label], end->successors.back().operands);
    }
  }
  for (const size_t from : exit.jumps) land_here(from);
  return exit.arguments;
}

Operands Decoder::expand(const Region& region, const std::vector<std::string>& names, const Operands& arguments) {
  if (++depth_ > kMaxDepth) unsupported("recursion");
  bind(names.empty() ? region.front().arguments : names, arguments);
  Operands results;
  if (region.size() > 1) {
    results = expand_branches(region);
  } else if (const Operation* end = expand_block(region.front())) {
    results = values(end->operands);
  }
  --depth_;
  return results;
}

Operands Decoder::call(const Function& function, const Operands& arguments) {
  auto callers_values = std::exchange(values_, {});
  Operands results = expand(function.body, function.parameters, arguments);
  values_ = std::move(callers_values);
  return results;
}

Program translate(const Module& module, const Routines& routines, int warps) {
  const Function& kernel = module.kernel();
  Decoder decoder(module, routines, warps);
  Operands parameters;
  for (const Type& type : kernel.types) parameters.push_back(decoder.parameter(type));
  decoder.call(kernel, parameters);
  decoder.append({.op = Op::stop});

  Program program = std::move(decoder.program());
  program.prologue.push_back({.op = Op::stop});
  program.name = kernel.name;
  program.parameter_names = kernel.parameters;
  program.parameter_types = kernel.types;
  return program;
}

Program decode(const Module& module, const Routines& routines, int warps) {
  Program program = translate(module, routines, warps);
  program.parameter_uses.resize(program.parameter_types.size());
  for (const Flow& flow : analyse_flow(module)) {
    program.parameter_uses.at(flow.target).writes = true;
    for (const int source : flow.sources) program.parameter_uses.at(source).reads = true;
  }
  share_registers(program);
  return program;
}

}  // namespace kettlecorn::executor
