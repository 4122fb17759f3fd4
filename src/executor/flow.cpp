#include "executor/flow.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "util/transformed.hpp"

namespace kettlecorn::executor {
namespace {

constexpr int kMaxCallDepth = 32;
constexpr int kMaxSteps = 2'000'000;

// What is known of a value. Facts only grow, so loops reach a fixed point.
struct Facts {
  std::set<int> pointers;  // the arguments that it may point into
  std::set<int> sources;
  bool computes = false;
  int narrowest = 0;

  bool operator==(const Facts&) const = default;

  void narrow(int bits) {
    if (bits != 0 && (narrowest == 0 || bits < narrowest)) narrowest = bits;
  }
  void depend_on(const Facts& other) { sources.insert(other.sources.begin(), other.sources.end()); }
  void merge(const Facts& other) {
    pointers.insert(other.pointers.begin(), other.pointers.end());
    depend_on(other);
    computes |= other.computes;
    narrow(other.narrowest);
  }
};

using FactList = std::vector<Facts>;

void merge(FactList& into, const FactList& more) {
  into.resize(std::max(into.size(), more.size()));
  for (size_t i = 0; i < more.size(); ++i) into[i].merge(more[i]);
}

FactList tail(const FactList& list, size_t skipped) {
  return {list.begin() + static_cast<ptrdiff_t>(std::min(skipped, list.size())), list.end()};
}

enum class Role : uint8_t { move, compute, load, store, atomic, branch, counted_loop, open_loop, call, exit, unknown };

Role role_of(const std::string& name) {
  static const std::unordered_map<std::string_view, Role> roles = [] {
    std::unordered_map<std::string_view, Role> table{{"scf.if", Role::branch},
                                                     {"scf.for", Role::counted_loop},
                                                     {"scf.while", Role::open_loop},
                                                     {"tt.call", Role::call}};
    const auto add = [&](Role role, std::initializer_list<std::string_view> names) {
      for (const std::string_view each : names) table[each] = role;
    };
    add(Role::move, {"arith.bitcast", "arith.extf",    "arith.extsi",  "arith.extui",  "arith.fptosi",
                     "arith.fptoui",  "arith.sitofp",  "arith.truncf", "arith.trunci", "arith.uitofp",
                     "tt.bitcast",    "tt.broadcast",  "tt.cat",       "tt.fp_to_fp",  "tt.expand_dims",
                     "tt.int_to_ptr", "tt.ptr_to_int", "tt.join",      "tt.reshape",   "tt.splat",
                     "tt.split",      "tt.trans",      "tt.unsplat",   "tt.gather",    "tt.print"});
    add(Role::compute, {"tt.addptr", "tt.advance", "tt.make_tensor_ptr", "tt.make_tensor_descriptor"});
    add(Role::load, {"tt.load", "tt.descriptor_load", "tt.descriptor_gather"});
    add(Role::store, {"tt.store", "tt.descriptor_store", "tt.descriptor_scatter"});
    add(Role::atomic, {"tt.atomic_rmw", "tt.atomic_cas", "tt.descriptor_reduce"});
    add(Role::exit,
        {"scf.yield", "scf.condition", "tt.return", "tt.reduce.return", "tt.scan.return", "tt.map_elementwise.return"});
    return table;
  }();
  if (const auto found = roles.find(name); found != roles.end()) return found->second;
  return name.starts_with("arith.") || name.starts_with("math.") ? Role::compute : Role::unknown;
}

int float_bits(const Operation& op) {
  Facts facts;
  for (const Type& type : op.types) facts.narrow(is_float(type.scalar) ? 8 * width_of(type.scalar) : 0);
  return facts.narrowest;
}

class Analysis {
 public:
  explicit Analysis(const Module& module) : module_(module) {}

  std::vector<Flow> run() {
    const Function& kernel = module_.kernel();
    FactList arguments(kernel.types.size());
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (!kernel.types[i].is_pointer()) continue;
      arguments[i].pointers = {static_cast<int>(i)};
      all_pointers_.insert(static_cast<int>(i));
    }
    visit(kernel.body, kernel.parameters, arguments, {});
    std::vector<Flow> flows;
    flows.reserve(stored_.size());
    for (const auto& [target, facts] : stored_) {
      flows.push_back({target, {facts.sources.begin(), facts.sources.end()}, facts.computes, facts.narrowest});
    }
    return flows;
  }

 private:
  FactList look_up(const std::vector<std::string>& names) {
    FactList list;
    for (const std::string& name : names) list.push_back(values_[name]);
    return list;
  }

  void bind(const std::vector<std::string>& names, const FactList& list) {
    for (size_t i = 0; i < names.size(); ++i) values_[names[i]] = i < list.size() ? list[i] : Facts();
  }

  // Returns what the region yields. `control` is what decides whether it runs.
  FactList visit(const Region& region, const std::vector<std::string>& names, const FactList& inputs, Facts control) {
    std::map<std::string, FactList> incoming{{region.front().label, inputs}};
    FactList yielded;
    bind(names, inputs);
    for (const Block* block : forward_order(region)) {
      bind(block->arguments, incoming[block->label]);
      for (const Operation& op : block->operations) {
        if (++steps_ > kMaxSteps) throw Unsupported("a kernel too large to analyse");
        const FactList operands = look_up(op.operands);
        if (!op.successors.empty()) {
          for (const Facts& condition : operands) control.depend_on(condition);
          for (const Successor& next : op.successors) merge(incoming[next.label], look_up(next.operands));
        } else if (role_of(op.name) == Role::exit) {
          merge(yielded, operands);
        } else {
          bind(op.results, evaluate(op, operands, control));
        }
      }
    }
    return region.size() > 1 ? chosen_by(control, yielded) : yielded;
  }

  // Choosing between values by a loaded condition is a select.
  static FactList chosen_by(const Facts& condition, FactList list) {
    for (Facts& facts : list) {
      facts.depend_on(condition);
      facts.computes |= !condition.sources.empty();
    }
    return list;
  }

  FactList evaluate(const Operation& op, const FactList& operands, const Facts& control) {
    const Role role = role_of(op.name);
    if (role == Role::branch) return branch(op, operands, control);
    if (role == Role::counted_loop) return counted_loop(op, operands, control);
    if (role == Role::open_loop) return open_loop(op, operands, control);
    if (role == Role::call) return call(op, operands, control);
    const bool accesses = role == Role::load || role == Role::store || role == Role::atomic;
    const Facts result = accesses ? access(op, role, operands, control) : combine(op, role, operands, control);
    FactList results(op.results.size(), result);
    return results;
  }

  Facts combine(const Operation& op, Role role, const FactList& operands, const Facts& control) {
    Facts result;
    for (const Facts& operand : operands) result.merge(operand);
    for (const Region& region : op.regions) {
      const FactList inputs(region.front().arguments.size(), result);
      for (const Facts& facts : visit(region, {}, inputs, control)) result.merge(facts);
    }
    const bool opaque = role == Role::unknown && op.regions.empty() && !result.pointers.empty();
    if (opaque) result.sources.insert(result.pointers.begin(), result.pointers.end());
    if (!result.sources.empty()) {
      result.computes |= role != Role::move;
      result.narrow(float_bits(op));
    }
    if (opaque) record(result.pointers, result, control);
    return result;
  }

  Facts access(const Operation& op, Role role, const FactList& operands, const Facts& control) {
    if (operands.empty()) op.reject("too few operands");
    // An address that was itself loaded from a table may point anywhere.
    const std::set<int>& targets = operands.front().pointers.empty() ? all_pointers_ : operands.front().pointers;
    const bool by_descriptor = op.name.starts_with("tt.descriptor");
    const size_t value_at = role == Role::load ? 2 : by_descriptor ? operands.size() - 1 : 1;
    Facts value;
    if (value_at < operands.size() && !(by_descriptor && role == Role::load)) value = operands[value_at];
    if (role != Role::store && (role == Role::load || !value.sources.empty())) value.narrow(float_bits(op));
    for (const Facts& operand : operands) value.depend_on(operand);
    // A mask that depends on loaded values selects among them, as `where` does.
    const size_t mask_at = role == Role::load ? 1 : 2;
    if (!by_descriptor && mask_at < operands.size()) value.computes |= !operands[mask_at].sources.empty();
    if (role == Role::atomic) value.computes |= !value.sources.empty();
    if (role != Role::load) record(targets, value, control);
    value.sources.insert(targets.begin(), targets.end());
    return value;
  }

  void record(const std::set<int>& targets, const Facts& value, const Facts& control) {
    for (const int target : targets) stored_[target].merge(chosen_by(control, {value}).front());
  }

  FactList branch(const Operation& op, const FactList& operands, Facts control) {
    if (operands.empty()) op.reject("too few operands");
    control.depend_on(operands.front());
    FactList results;
    for (const Region& region : op.regions) merge(results, visit(region, {}, {}, control));
    return chosen_by(operands.front(), results);
  }

  FactList counted_loop(const Operation& op, const FactList& operands, const Facts& control) {
    Facts counter;
    for (size_t i = 0; i < std::min<size_t>(3, operands.size()); ++i) counter.merge(operands[i]);
    FactList carried = tail(operands, 3);
    for (;;) {
      FactList inputs{counter};
      inputs.insert(inputs.end(), carried.begin(), carried.end());
      FactList next = carried;
      merge(next, visit(op.region(0), op.bound, inputs, control));
      if (next == carried) break;
      carried = std::move(next);
    }
    for (Facts& facts : carried) facts.depend_on(counter);
    return carried;
  }

  FactList open_loop(const Operation& op, FactList carried, Facts control) {
    for (;;) {
      const FactList passed = visit(op.region(0), op.bound, carried, control);
      if (passed.empty()) op.reject("its condition is missing");
      control.depend_on(passed.front());
      FactList next = carried;
      merge(next, visit(op.region(1), {}, tail(passed, 1), control));
      if (next == carried) return chosen_by(passed.front(), tail(passed, 1));
      carried = std::move(next);
    }
  }

  FactList call(const Operation& op, const FactList& operands, const Facts& control) {
    if (++call_depth_ > kMaxCallDepth) throw Unsupported("a recursive tt.call", op.where);
    const Function& callee = module_.callee(op);
    auto callers_values = std::exchange(values_, {});
    FactList results = visit(callee.body, callee.parameters, operands, control);
    values_ = std::move(callers_values);
    --call_depth_;
    return results;
  }

  const Module& module_;
  std::unordered_map<std::string, Facts> values_;
  std::map<int, Facts> stored_;
  std::set<int> all_pointers_;
  int call_depth_ = 0;
  int steps_ = 0;
};

}  // namespace

std::vector<Flow> analyse_flow(const Module& module) {
  try {
    return Analysis(module).run();
  } catch (const Unsupported&) {
    std::vector<int> pointers;
    const std::vector<Type>& types = module.kernel().types;
    for (size_t i = 0; i < types.size(); ++i) {
      if (types[i].is_pointer()) pointers.push_back(static_cast<int>(i));
    }
    return transformed(pointers, [&](int target) { return Flow{target, pointers, true, 0}; });
  }
}

}  // namespace kettlecorn::executor
