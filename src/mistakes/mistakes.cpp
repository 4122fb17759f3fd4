#include "mistakes/mistakes.hpp"

#include <algorithm>

#include "mistakes/finder.hpp"
#include "syntax/edits.hpp"

namespace kettlecorn::mistakes {

Kinds compile_kinds(), mask_kinds(), stride_kinds(), reduction_kinds(), overflow_kinds(), race_kinds(),
    precision_kinds(), torch_kinds();

const std::vector<MistakeKind>& all_kinds() {
  static const Kinds table = [] {
    const std::pair<std::string_view, Kinds> groups[] = {
        {"compile", compile_kinds()},      {"masks", mask_kinds()},        {"strides", stride_kinds()},
        {"reductions", reduction_kinds()}, {"overflow", overflow_kinds()}, {"races", race_kinds()},
        {"precision", precision_kinds()},  {"pytorch", torch_kinds()}};
    Kinds all;
    for (const auto& [group, kinds] : groups) {
      for (const MistakeKind& kind : kinds) all.emplace_back(kind).group = group;
    }
    return all;
  }();
  return table;
}

bool MistakeKind::explains(std::string_view reason) const {
  return std::ranges::any_of(reasons, [&](Reason own) { return code_of(own) == reason; });
}

bool Mistake::overlaps(const Mistake& other) const {
  return std::ranges::any_of(changes, [&](const Change& own) {
    return std::ranges::any_of(other.changes, [&](const Change& theirs) {
      return own.span.begin <= theirs.span.end && theirs.span.begin <= own.span.end;
    });
  });
}

std::vector<Mistake> find_mistakes(const Pair& pair, const MistakeKind& kind) {
  Finder finder(pair, kind);
  kind.find(finder);
  return std::move(finder.found);
}

std::string with_mistakes(const syntax::Tree& candidate, const std::vector<const Mistake*>& made) {
  syntax::Edits edits(candidate);
  for (const Mistake* mistake : made) {
    for (const auto& [span, text] : mistake->changes) edits.replace(span, text);
  }
  return edits.apply();
}

}  // namespace kettlecorn::mistakes
