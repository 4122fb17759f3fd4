#include "executor/decode/layouts.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "executor/decode/axis_info.hpp"

namespace kettlecorn::executor {
namespace {

constexpr int kWidestAccessBits = 4;  // a thread moves at most 16 bytes at once

// Neighbouring threads take neighbouring addresses, and each as many as it can move at once. Lengths are exponents.
struct Coalescing {
  Type type;
  std::vector<int> order;  // the axes, the most contiguous first
  int per_thread = 0;      // along the first of them
  int vector = 0;          // the same, as far as the mask allows

  Coalescing(const AccessInfo& access, int warp_bits) : type(access.op->types.front()), order(type.shape.size()) {
    if (order.empty()) return;
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](int axis) { return access.pointer[axis].contiguity; });
    const AxisFacts facts = access.pointer[order[0]];
    const int unit = divisibility_of(type.pointee().width());
    per_thread = std::max(0, std::min({facts.contiguity, facts.divisibility - unit, kWidestAccessBits - unit,
                                       type.shape[order[0]], type.bits() - kThreadBits - warp_bits}));
    vector = access.mask ? std::min(per_thread, (*access.mask)[order[0]].constancy) : per_thread;
  }

  auto family() const { return std::pair(type.shape, order); }
};

// From the fastest bit of the index to the slowest: a thread's own lanes, the threads of a warp, the warps.
std::vector<uint8_t> bits_of_warp(const Coalescing& access, int per_thread, int warp_bits) {
  std::vector<uint8_t> bits;
  int position = -per_thread - kThreadBits;
  for (const int axis : access.order) {
    for (int b = 0; b < access.type.shape[axis]; ++b, ++position) {
      if (position >= 0 && position < warp_bits) bits.push_back(static_cast<uint8_t>(access.type.bits_after(axis) + b));
    }
  }
  return bits;
}

std::set<int> hint_lines(const AccessInfo& access) {
  std::set<int> lines = access.pointer.hint_lines;
  if (access.mask) lines.insert(access.mask->hint_lines.begin(), access.mask->hint_lines.end());
  return lines;
}

}  // namespace

std::vector<std::pair<const Operation*, Layout>> find_layouts(const Function& kernel, int warp_bits) {
  const std::vector<AccessInfo> accesses = analyse_axes(kernel, Hints::trusted);
  const bool hinted = std::ranges::any_of(accesses, [](const AccessInfo& each) { return !hint_lines(each).empty(); });
  const std::vector<AccessInfo> unhinted = hinted ? analyse_axes(kernel, Hints::ignored) : accesses;

  // Accesses of one shape and order share the layout of the widest among them.
  std::map<std::pair<std::vector<int>, std::vector<int>>, int> widest;
  for (const AccessInfo& access : accesses) {
    const Coalescing own(access, warp_bits);
    widest[own.family()] = std::max(widest[own.family()], own.per_thread);
  }

  std::vector<std::pair<const Operation*, Layout>> layouts;
  for (size_t i = 0; i < accesses.size(); ++i) {
    const Coalescing own(accesses[i], warp_bits);
    const auto family = widest.find(own.family());
    Layout layout{.line = accesses[i].op->where.line, .warp_bits = bits_of_warp(own, family->second, warp_bits)};
    // Except that a store never takes more lanes for each thread than it can write at once.
    const bool shares = accesses[i].op->name == "tt.load" || own.per_thread == family->second;
    if (shares && !own.order.empty()) layout.family = static_cast<int>(std::distance(widest.begin(), family));
    if (own.vector > Coalescing(unhinted.at(i), warp_bits).vector) {
      layout.hinted_vector = {static_cast<uint8_t>(own.type.bits_after(own.order[0])),
                              static_cast<uint8_t>(own.vector)};
      const std::set<int> lines = hint_lines(accesses[i]);
      layout.hint_lines.assign(lines.begin(), lines.end());
    }
    layouts.emplace_back(accesses[i].op, std::move(layout));
  }
  return layouts;
}

}  // namespace kettlecorn::executor
