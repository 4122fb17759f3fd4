#include <algorithm>
#include <set>

#include "executor/decode/decoder.hpp"

namespace kettlecorn::executor {
namespace {

Operands branch(Decoder& d, const Operation& op) {
  Operands results;
  size_t skip = d.append({.op = Op::jump_unless}, {d.operand(op, 0)});
  d.assign(results, d.expand(op.region(0), {}, {}));
  if (op.regions.size() > 1) {
    const size_t otherwise = std::exchange(skip, d.append({.op = Op::jump}));
    d.land_here(otherwise);
    const Operands yielded = d.expand(op.region(1), {}, {});
    d.require(yielded.size() == results.size(), "its branches yield different values");
    d.assign(results, yielded);
  }
  d.require(op.regions.size() > 1 || results.empty(), "it yields values but has no else");
  d.land_here(skip);
  return results;
}

Operands counted_loop(Decoder& d, const Operation& op) {
  const bool is_unsigned = op.has_word("unsigned");
  Operands counter;
  d.assign(counter, {d.operand(op, 0)});
  const Operands control{counter[0], d.operand(op, 1), d.operand(op, 2)};
  for (const Operand& each : control) d.require(each.type.bits() == 0, "its bounds are not scalars");
  const Operands initial = d.values(op.operands);
  Operands carried;
  d.assign(carried, {initial.begin() + 3, initial.end()});

  const size_t enter = d.append({.op = Op::loop_enter, .flag = is_unsigned}, control);
  Operands arguments = counter;
  arguments.insert(arguments.end(), carried.begin(), carried.end());
  const Operands yielded = d.expand(op.region(0), op.bound, arguments);
  d.require(yielded.size() == carried.size(), "it yields the wrong number of values");
  d.assign(carried, yielded);
  d.append({.op = Op::loop_next, .flag = is_unsigned, .number = static_cast<int64_t>(enter + 1)}, control);
  d.land_here(enter);
  return carried;
}

// What the condition of a `while` depends on. If a round changes none of that, the loop never ends.
class ConditionSlice {
 public:
  explicit ConditionSlice(const Operation& loop) : carried_(loop.bound.size(), false) {
    const Block& test = loop.region(0).front();
    const Block& body = loop.region(1).front();
    if (test.operations.empty()) loop.reject("its condition is missing");
    std::set<std::string> passed{test.operations.back().operand(0)};
    for (size_t known = 0; known != passed.size();) {
      known = passed.size();
      const std::set<std::string> before = needs(test, passed);
      std::set<std::string> yielded;
      for (size_t i = 0; i < carried_.size(); ++i) {
        carried_[i] = before.contains(loop.bound[i]);
        if (carried_[i] && !body.operations.empty()) yielded.insert(body.operations.back().operand(i));
      }
      const std::set<std::string> after = needs(body, yielded);
      for (size_t i = 0; i < body.arguments.size(); ++i) {
        if (after.contains(body.arguments[i])) passed.insert(test.operations.back().operand(i + 1));
      }
    }
  }

  bool reads_memory() const { return reads_memory_; }
  // Anything may reach memory, and so a condition that reads it.
  bool depends_on(size_t carried) const { return reads_memory_ || carried_[carried]; }

 private:
  std::set<std::string> needs(const Block& block, std::set<std::string> names) {
    for (auto op = block.operations.rbegin(); op != block.operations.rend(); ++op) {
      if (std::ranges::any_of(op->results, [&](const std::string& name) { return names.contains(name); })) {
        add_inputs(*op, names);
      }
    }
    return names;
  }

  void add_inputs(const Operation& op, std::set<std::string>& names) {
    reads_memory_ |= op.name == "tt.load" || op.name == "tt.call" || op.name.starts_with("tt.atomic");
    names.insert(op.operands.begin(), op.operands.end());
    for (const Successor& next : op.successors) names.insert(next.operands.begin(), next.operands.end());
    for (const Region& region : op.regions) {
      for (const Block& block : region) {
        for (const Operation& inner : block.operations) add_inputs(inner, names);
      }
    }
  }

  std::vector<bool> carried_;
  bool reads_memory_ = false;
};

Operands open_loop(Decoder& d, const Operation& op) {
  d.program().has_open_loop = true;
  d.require(op.bound.size() == op.operands.size(), "it binds the wrong number of values");
  const ConditionSlice slice(op);
  Operands carried;
  Operands changes;
  d.assign(carried, d.values(op.operands));
  d.assign(changes, {d.constant({Scalar::i64, 0, {}}, ~uint64_t{0})});

  const size_t start = d.position();
  Operands passed = d.expand(op.region(0), op.bound, carried);
  d.require(!passed.empty(), "its condition is missing");
  const size_t exit = d.append({.op = Op::jump_unless}, {passed.front()});
  passed.erase(passed.begin());
  const Operands yielded = d.expand(op.region(1), {}, passed);
  d.require(yielded.size() == carried.size(), "it yields the wrong number of values");
  d.locate(op);
  for (size_t i = 0; i < carried.size(); ++i) {
    if (slice.depends_on(i)) d.append({.op = Op::watch}, {carried[i], yielded[i]});
  }
  d.assign(carried, yielded);
  d.append({.op = Op::repeat, .flag = slice.reads_memory(), .number = static_cast<int64_t>(start)}, changes);
  d.land_here(exit);
  return passed;
}

Operands call(Decoder& d, const Operation& op) { return d.call(d.module().callee(op), d.values(op.operands)); }

}  // namespace

void add_control_rules(Rules& rules) {
  rules.insert({{"scf.if", {branch}}, {"scf.for", {counted_loop}}, {"scf.while", {open_loop}}, {"tt.call", {call}}});
}

}  // namespace kettlecorn::executor
