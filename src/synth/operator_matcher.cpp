#include "synth/operator_matcher.hpp"

#include <algorithm>

namespace kettlecorn::synth {
namespace {

// Which of these PyTorch runs depends on ranks, strides or how the code is written.
std::string common_name(const std::string& name) {
  static const std::map<std::string_view, std::string_view> synonyms = {
      {"addmm", "mm"}, {"bmm", "mm"},   {"baddbmm", "mm"},        {"amax", "max"},
      {"amin", "min"}, {"rsub", "sub"}, {"transpose", "permute"}, {"split_with_sizes", "split"}};
  const auto found = synonyms.find(name);
  return found == synonyms.end() ? name : std::string(found->second);
}

}  // namespace

OperatorMatcher::Signatures OperatorMatcher::signatures_of(const Row& row) {
  if (const std::scoped_lock lock(mutex_); known_.contains(&row)) return known_.at(&row);
  Signatures signatures;
  for (const SampledTask& example : sample_examples(row)) {
    const Checked checked = checker_->check(example);
    if (checked.graph.outline == 0) continue;
    const auto& [computing, others] = checked.operators;
    NameSet names;
    for (const auto& [name, count] : computing.empty() ? others : computing) names.insert(common_name(name));
    signatures.insert(std::move(names));
  }
  const std::scoped_lock lock(mutex_);
  return known_[&row] = signatures;
}

std::vector<const Row*> OperatorMatcher::missing(const std::vector<OperatorUse>& wanted, const GraphOperators& found) {
  std::map<std::string, int64_t> counts;
  for (const auto* operators : {&found.computing, &found.others}) {
    for (const auto& [name, count] : *operators) counts[common_name(name)] += count;
  }
  std::vector<const Row*> absent;
  for (const OperatorUse& use : wanted) {
    const int64_t times = std::ranges::count(wanted, use.row, &OperatorUse::row);
    const bool present = std::ranges::any_of(signatures_of(*use.row), [&](const NameSet& names) {
      return std::ranges::all_of(names, [&](const std::string& name) { return counts[name] >= times; });
    });
    if (!present && std::ranges::find(absent, use.row) == absent.end()) absent.push_back(use.row);
  }
  return absent;
}

}  // namespace kettlecorn::synth
