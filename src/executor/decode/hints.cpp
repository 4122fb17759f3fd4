#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "executor/decode/axis_info.hpp"
#include "executor/decode/decoder.hpp"

// The hints that are checked where they stand. The others matter only to loads and stores: see `Layout`.
namespace kettlecorn::executor {
namespace {

constexpr int kLongestSharedBits = 2;  // a thread holds four neighbouring lanes of most blocks

using Operations = std::vector<const Operation*>;

void collect(const Region& region, Operations& all) {
  for (const Block& block : region) {
    for (const Operation& op : block.operations) {
      all.push_back(&op);
      for (const Region& inner : op.regions) collect(inner, all);
    }
  }
}

bool has(const std::vector<std::string>& names, const std::string& name) { return std::ranges::count(names, name) > 0; }

const Operation* definition(const Operations& all, const Operation& user, const std::string& name) {
  const auto found = std::find_if(std::find(all.rbegin(), all.rend(), &user), all.rend(),
                                  [&](const Operation* op) { return has(op->results, name); });
  return found == all.rend() ? nullptr : *found;
}

bool is_only_assumed(const Operations& all, const Operation& test) {
  return std::ranges::all_of(all, [&](const Operation* op) {
    return op->name == "llvm.intr.assume" || test.results.empty() || !has(op->operands, test.results.front());
  });
}

// Kernels write `x > 0` of a stride or a program's number to say that it is not negative. A zero does no harm there
// unless the compiler can use the claim to settle some test of `x`. Returns such an `x`.
const std::string* merely_not_negative(const Module& module, const Operation& assumption) {
  Operations all;
  collect(module.kernel().body, all);
  const Operation* claim = definition(all, assumption, assumption.operand(0));
  if (claim == nullptr || claim->name != "arith.cmpi" || claim->word(0) != "sgt") return nullptr;
  const Operation* bound = definition(all, *claim, claim->operand(1));
  if (bound == nullptr || bound->name != "arith.constant" || bound->word(0) != "0") return nullptr;
  const bool tested = std::ranges::any_of(all, [&](const Operation* op) {
    if (!has(op->operands, claim->operand(0))) return false;
    if (op->name == "arith.cmpi") return !is_only_assumed(all, *op);
    return op->name == "arith.maxsi" || (op->name == "scf.for" && op->operand(1) == claim->operand(0));
  });
  return tested ? nullptr : &claim->operand(0);
}

void require_true(Decoder& d, const Operand& condition, std::string text) {
  d.append({.op = Op::assertion, .flag = true, .number = d.add_message({std::move(text)})}, {condition});
}

Operands assume(Decoder& d, const Operation& op) {
  Operand condition = d.resize(d.operand(op, 0), Scalar::i1, true);
  if (const std::string* name = merely_not_negative(d.module(), op)) {
    const Operand value = d.resize(d.value(*name), Scalar::i64, false);
    condition = d.lanes("sle", Scalar::i1, {d.constant(value.type, 0), value});
  }
  require_true(d, condition, "the condition of `tl.assume` is false here, and the compiler builds on it");
  return {};
}

}  // namespace

// A thread computes once for those of its lanes that are said to be equal.
void check_constancy(Decoder& d, const Operation& op, const Operand& value) {
  const std::vector<int> claims = op.integers("tt.constancy");
  const Type& type = value.type;
  if (claims.empty() || type.is_pointer()) return;
  const int per_thread = std::min(kLongestSharedBits, type.bits() - kThreadBits - d.warp_bits());
  for (int axis = 0; axis < std::ssize(type.shape); ++axis) {
    const int claim = claims[std::min<size_t>(axis, claims.size() - 1)];
    const int group = std::min({divisibility_of(claim), type.shape[axis], per_thread});
    if (group <= 0) continue;
    BitMap map(type.bits());
    std::iota(map.begin(), map.end(), 0);
    std::fill_n(map.begin() + type.bits_after(axis), group, -1);
    const Operand bits = d.resize(value.as(integer_of_width(type.width())), Scalar::i64, true);
    require_true(
        d, d.lanes("eq", Scalar::i1, {bits, d.remap(bits, type.shape, map)}),
        fmt::format("`tl.max_constancy` says that these values are equal in groups of {}, and they are not", claim));
  }
}

void add_hint_rules(Rules& rules) { rules["llvm.intr.assume"] = {assume}; }

}  // namespace kettlecorn::executor
