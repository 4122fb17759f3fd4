#include "executor/decode/axis_info.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <unordered_map>

#include "util/transformed.hpp"

namespace kettlecorn::executor {
namespace {

constexpr int kMostDivisible = 30;
constexpr int kMaxSteps = 2'000'000;

using Infos = std::vector<AxisInfo>;

// One axis of an operation on two blocks.
struct Pair {
  const Operation& op;
  AxisFacts left, right;
  std::optional<int64_t> right_constant;
  int length = 0;

  int constancy() const { return std::min(left.constancy, right.constancy); }
  // How many lanes of a whole range lie between one multiple of a uniform value and the next.
  int stretch(const AxisFacts& range, const AxisFacts& uniform) const {
    if (range.contiguity < length || uniform.constancy < length) return 0;
    return std::min({range.contiguity, range.divisibility, uniform.divisibility});
  }
};

// What divides the first lane of each group, once the groups are cut to `contiguity`. A step is 2^`unit`.
int divisibility_at(const AxisFacts& facts, int contiguity, int unit = 0) {
  return facts.contiguity <= contiguity ? facts.divisibility : std::min(facts.divisibility, contiguity + unit);
}

int unit_of(const Operation& op) {
  const bool pointers = !op.types.empty() && op.types.front().is_pointer();
  return pointers ? divisibility_of(op.types.front().pointee().width()) : 0;
}

AxisFacts sum(const Pair& p) {
  const int unit = unit_of(p.op);
  int contiguity = std::min(p.left.contiguity, p.right.constancy);
  if (p.op.name != "arith.subi") contiguity = std::max(contiguity, std::min(p.left.constancy, p.right.contiguity));
  return {contiguity, std::min(divisibility_at(p.left, contiguity, unit), divisibility_at(p.right, contiguity) + unit),
          p.constancy()};
}

AxisFacts product(const Pair& p) {
  if (p.right_constant == 1) return p.left;
  return {0, std::min(kMostDivisible, divisibility_at(p.left, 0) + divisibility_at(p.right, 0)), p.constancy()};
}

AxisFacts quotient(const Pair& p) { return {0, 0, std::max(p.constancy(), p.stretch(p.left, p.right))}; }

AxisFacts remainder(const Pair& p) {
  const int contiguity = p.stretch(p.left, p.right);
  const int divisibility = std::min(divisibility_at(p.left, contiguity), divisibility_at(p.right, 0));
  return {contiguity, p.right.constancy > 0 ? divisibility : 0, p.constancy()};
}

AxisFacts shift_left(const Pair& p) {
  const auto count = static_cast<int>(std::clamp<int64_t>(p.right_constant.value_or(0), 0, kMostDivisible));
  return {0, std::min(kMostDivisible, divisibility_at(p.left, 0) + count), p.constancy()};
}

AxisFacts comparison(const Pair& p) {
  const std::string& predicate = p.op.word(0);
  int constancy = 0;
  if (predicate.ends_with("lt") || predicate.ends_with("ge")) constancy = p.stretch(p.left, p.right);
  if (predicate.ends_with("gt") || predicate.ends_with("le")) constancy = p.stretch(p.right, p.left);
  return {0, 0, std::max(constancy, p.constancy())};
}

AxisFacts bitwise(const Pair& p) { return {0, 0, p.constancy()}; }

using BinaryRule = AxisFacts (*)(const Pair&);

BinaryRule binary_rule(std::string_view name) {
  static const std::unordered_map<std::string_view, BinaryRule> rules{
      {"arith.addi", sum},        {"arith.subi", sum},        {"tt.addptr", sum},         {"arith.muli", product},
      {"arith.divsi", quotient},  {"arith.divui", quotient},  {"arith.remsi", remainder}, {"arith.remui", remainder},
      {"arith.shli", shift_left}, {"arith.cmpi", comparison}, {"arith.andi", bitwise},    {"arith.ori", bitwise},
      {"arith.xori", bitwise},    {"arith.shrsi", bitwise},   {"arith.shrui", bitwise}};
  const auto found = rules.find(name);
  return found == rules.end() ? nullptr : found->second;
}

// What holds of a value that is either of two, chosen anew for each group of lanes in which `choice` is constant.
AxisInfo either(const AxisInfo& a, const AxisInfo& b, const AxisInfo* choice = nullptr) {
  AxisInfo result{{}, a.constant == b.constant ? a.constant : std::nullopt, a.hint_lines};
  result.hint_lines.insert(b.hint_lines.begin(), b.hint_lines.end());
  for (size_t axis = 0; axis < std::min(a.axes.size(), b.axes.size()); ++axis) {
    const int group = choice == nullptr ? kMaxBits : (*choice)[axis].constancy;
    const int contiguity = std::min({a[axis].contiguity, b[axis].contiguity, group});
    result.axes.push_back({contiguity,
                           std::min(divisibility_at(a[axis], contiguity), divisibility_at(b[axis], contiguity)),
                           std::min({a[axis].constancy, b[axis].constancy, group})});
  }
  return result;
}

std::vector<int> shape_of(const Type& type) { return type.shape.empty() ? std::vector{0} : type.shape; }

AxisInfo uniform(const Type& type, int divisibility, std::optional<int64_t> constant) {
  AxisInfo info{.constant = constant};
  for (const int length : shape_of(type)) info.axes.push_back({0, divisibility, length});
  return info;
}

AxisInfo literal(const Operation& op) {
  const std::string& text = op.word(0);
  if (op.types.empty() || op.last_type().is_float()) return {};
  int64_t number = text == "true" ? 1 : 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return uniform(op.last_type(), divisibility_of(number), number);
}

AxisInfo with_new_axis(const Operation& op, AxisInfo info) {
  const size_t rank = op.last_type().shape.size();
  const auto axis = static_cast<size_t>(op.integer("axis"));
  if (axis >= rank) return {};
  info.axes.resize(rank - 1);
  int divisibility = kMostDivisible;
  for (const AxisFacts& facts : info.axes) divisibility = std::min(divisibility, divisibility_at(facts, 0));
  info.axes.insert(info.axes.begin() + static_cast<ptrdiff_t>(axis), {0, divisibility, 0});
  return info;
}

AxisInfo broadcast(const Operation& op, AxisInfo info) {
  const std::vector<int>& shape = op.last_type().shape;
  const std::vector<int>& before = op.types.front().shape;
  info.axes.resize(std::min(shape.size(), before.size()));
  for (size_t axis = 0; axis < info.axes.size(); ++axis) {
    if (before[axis] == 0) info.axes[axis] = {0, info[axis].divisibility, shape[axis]};
  }
  return info;
}

AxisInfo transposed(const Operation& op, const AxisInfo& info) {
  AxisInfo result{.constant = info.constant};
  for (const int axis : op.integers("order")) result.axes.push_back(info[axis]);
  return result;
}

AxisInfo deduce(const Operation& op, const Infos& in) {
  const std::string& name = op.name;
  if (name == "arith.constant") return literal(op);
  if (name == "tt.make_range") return {{{op.last_type().bits(), divisibility_of(op.integer("start")), 0}}};
  if (in.empty() || op.types.empty()) return {};
  if (name == "tt.splat") return uniform(op.last_type(), in[0][0].divisibility, in[0].constant);
  if (name == "tt.expand_dims") return with_new_axis(op, in[0]);
  if (name == "tt.broadcast") return broadcast(op, in[0]);
  if (name == "tt.trans") return transposed(op, in[0]);
  if ((name == "arith.minsi" || name == "arith.maxsi") && in.size() == 2) return either(in[0], in[1]);
  if (name == "arith.extsi" || name == "arith.extui" || name == "arith.trunci") return in[0];
  if (name == "tt.bitcast" && op.types.front().shape.empty()) return in[0];
  if (name == "arith.select" && in.size() == 3) {
    return either(in[1], in[2], op.types.size() > 1 && op.types.front().bits() > 0 ? in.data() : nullptr);
  }
  AxisInfo result;
  const std::vector<int> shape = shape_of(op.types.front());
  const BinaryRule rule = in.size() == 2 ? binary_rule(name) : nullptr;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (rule != nullptr) result.axes.push_back(rule({op, in[0][axis], in[1][axis], in[1].constant, shape[axis]}));
    if (name != "tt.load") continue;
    result.axes.push_back({0, 0, std::min(in[0][axis].constancy, in[in.size() > 1 ? 1 : 0][axis].constancy)});
  }
  return result;
}

// A hint replaces what was deduced.
void apply_hints(const Operation& op, AxisInfo& info) {
  for (const auto& [key, member] :
       {std::pair{"tt.contiguity", &AxisFacts::contiguity}, std::pair{"tt.divisibility", &AxisFacts::divisibility},
        std::pair{"tt.constancy", &AxisFacts::constancy}}) {
    const std::vector<int> claims = op.integers(key);
    if (claims.empty()) continue;
    // Equal claims for all axes are printed once.
    const size_t rank = std::max(claims.size(), op.types.empty() ? 1 : op.types.front().shape.size());
    info.axes.resize(std::max(rank, info.axes.size()));
    for (size_t axis = 0; axis < info.axes.size(); ++axis) {
      info.axes[axis].*member = divisibility_of(claims[std::min(axis, claims.size() - 1)]);
    }
    info.hint_lines.insert(op.where.line);
  }
}

class Analysis {
 public:
  explicit Analysis(Hints hints) : hints_(hints) {}

  // Returns what the region yields.
  Infos visit(const Region& region, const std::vector<std::string>& names, const Infos& inputs) {
    Infos yielded;
    bind(names, inputs);
    for (const Block* block : forward_order(region)) {
      bind(block->arguments, {});
      for (const Operation& op : block->operations) {
        if (++steps_ > kMaxSteps) throw Unsupported("a kernel too large to analyse");
        Infos operands;
        for (const std::string& name : op.operands) operands.push_back(values_[name]);
        if (op.name == "scf.yield") yielded = operands;
        if (op.name == "tt.load" || op.name == "tt.store") note_access(op, operands);
        Infos results = op.regions.empty() ? Infos{compute(op, operands)} : enter(op, operands);
        if (hints_ == Hints::trusted && op.results.size() == 1 && !op.name.starts_with("scf.")) {
          results.resize(1);
          apply_hints(op, results.front());
        }
        bind(op.results, results);
      }
    }
    return yielded;
  }

  std::vector<AccessInfo> accesses;

 private:
  void bind(const std::vector<std::string>& names, const Infos& infos) {
    for (size_t i = 0; i < names.size(); ++i) values_[names[i]] = i < infos.size() ? infos[i] : AxisInfo();
  }

  void note_access(const Operation& op, const Infos& operands) {
    if (operands.empty() || op.types.empty() || !op.types.front().is_pointer()) return;
    const size_t mask = op.name == "tt.load" ? 1 : 2;
    accesses.push_back({&op, operands[0], mask < operands.size() ? std::optional(operands[mask]) : std::nullopt});
  }

  static AxisInfo compute(const Operation& op, const Infos& operands) {
    AxisInfo result = deduce(op, operands);
    if (op.name == "tt.load") return result;
    for (const AxisInfo& operand : operands) result.hint_lines.merge(std::set(operand.hint_lines));
    return result;
  }

  static Infos joined(Infos first, const Infos& second) {
    first.resize(std::min(first.size(), second.size()));
    for (size_t i = 0; i < first.size(); ++i) first[i] = either(first[i], second[i]);
    return first;
  }

  Infos enter(const Operation& op, const Infos& operands) {
    if (op.name == "scf.for" && operands.size() >= 3) return counted_loop(op, operands);
    const auto yields = transformed(op.regions, [&](const Region& region) { return visit(region, op.bound, {}); });
    return op.name == "scf.if" && yields.size() == 2 ? joined(yields[0], yields[1]) : Infos();
  }

  // Each pass can only weaken the facts about the carried values, so this reaches a fixed point.
  Infos counted_loop(const Operation& op, const Infos& operands) {
    AxisInfo counter = either(operands[0], operands[2]);
    counter.constant.reset();
    Infos carried(operands.begin() + 3, operands.end());
    for (const size_t before = accesses.size();; accesses.resize(before)) {
      Infos inputs{counter};
      inputs.insert(inputs.end(), carried.begin(), carried.end());
      Infos next = joined(carried, visit(op.region(0), op.bound, inputs));
      if (next == carried) return carried;
      carried = std::move(next);
    }
  }

  Hints hints_;
  std::unordered_map<std::string, AxisInfo> values_;
  int steps_ = 0;
};

}  // namespace

int divisibility_of(int64_t number) {
  return std::min(kMostDivisible, std::countr_zero(static_cast<uint64_t>(number)));
}

std::vector<AccessInfo> analyse_axes(const Function& kernel, Hints hints) {
  Infos parameters;
  for (const int divisor : kernel.divisors) parameters.push_back({{{.divisibility = divisibility_of(divisor)}}});
  Analysis analysis(hints);
  analysis.visit(kernel.body, kernel.parameters, parameters);
  return std::move(analysis.accesses);
}

}  // namespace kettlecorn::executor
