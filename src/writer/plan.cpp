#include "writer/plan.hpp"

#include <algorithm>

#include "writer/unwritable.hpp"

namespace kettlecorn::writer {
namespace {

using Group = std::set<size_t>;
using Place = Plan::Place;
using Role = Operation::Role;

class Planner {
 public:
  Planner(const Graph& graph, bool has_backward, const Style& style)
      : graph_(graph), has_backward_(has_backward), style_(style), users_(graph.operations.size()) {
    plan_.places.resize(users_.size());
    for (size_t i = users_.size(); i-- > 0;) {
      if (!is_needed(i)) continue;
      for (const size_t input : graph.operations[i].inputs) users_[input].insert(i);
    }
  }

  Plan run() {
    for (size_t i = users_.size(); i-- > 0;) {
      if (!is_needed(i) || plan_.places[i] != Place::Unused) continue;
      const bool is_free = style_.uses(Technique::Fusion) && graph_.operations[i].role != Role::Computes &&
                           (narrows(i) || joins_results(i));
      plan_.places[i] = graph_.operations[i].role == Role::Computes || is_free ? Place::Kernel : Place::Python;
      if (plan_.places[i] == Place::Kernel) add_kernel(i);
    }
    return plan_;
  }

 private:
  bool is_needed(size_t index) const { return graph_.operations[index].is_required || !users_[index].empty(); }

  // A cast of a kernel's result is free as that kernel stores it.
  bool narrows(size_t index) const {
    const Operation& cast = graph_.operations[index];
    if (cast.inputs.size() != 1 || !may_join(cast.inputs[0], {index})) return false;
    const Operation& input = graph_.operations[cast.inputs[0]];
    return input.role == Role::Computes && input.observed.front()->text != cast.observed.front()->text;
  }

  // So is a concatenation of pointwise results.
  bool joins_results(size_t index) const {
    const Operation& operation = graph_.operations[index];
    return operation.name == "cat" && std::ranges::any_of(operation.inputs, [&](size_t input) {
             return graph_.operations[input].role == Role::Computes && may_join(input, {index}) && fits({input, index});
           });
  }

  bool may_join(size_t index, const Group& group) const {
    return !graph_.operations[index].is_required && !users_[index].empty() &&
           std::ranges::includes(group, users_[index]);
  }

  bool fits(const Group& group) const {
    const std::optional<Domain> domain = find_domain(graph_, group);
    if (!domain || !has_backward_ || group.size() == 1 || domain->family == Family::Pointwise)
      return domain.has_value();
    // A reduction's gradient takes its shape from tensors in memory, and none has that of what was gathered.
    return std::ranges::none_of(group, [&](size_t index) {
      const Term* term = graph_.operations[index].result.get();
      return term->operands[0]->kind == Term::Kind::Gather;
    });
  }

  // A product takes a softmax only together with the product before it, and all that lies between them.
  std::optional<Group> with_attention(Group group, size_t softmax) const {
    group.insert(softmax);
    Group between = {softmax};
    std::vector<size_t> products;
    for (size_t i = softmax; i-- > 0;) {
      if (!may_join(i, between)) continue;
      const auto alone = find_domain(graph_, {i});
      if (alone && alone->family == Family::Pointwise) between.insert(i);
      if (alone && alone->family == Family::Product) products.push_back(i);
    }
    group.merge(between);
    for (const size_t product : products) {
      Group whole = group;
      whole.insert(product);
      if (fits(whole)) return whole;
    }
    return std::nullopt;
  }

  void add_kernel(size_t result) {
    Group group = {result};
    if (const Operation& last = graph_.operations[result]; !fits(group)) {
      const std::string lack = "`" + last.name + "` of tensors of these shapes";
      throw last.node != nullptr ? Unwritable(lack, *last.node) : Unwritable(lack);
    }
    for (size_t i = result; i-- > 0;) {
      if (group.contains(i) || !may_join(i, group)) continue;
      Group larger = group;
      larger.insert(i);
      if (style_.uses(Technique::Fusion) && fits(larger)) {
        group = larger;
      } else if (graph_.operations[i].name == "softmax" && style_.uses(Technique::RunningStatistics)) {
        group = with_attention(group, i).value_or(group);
      }
    }
    // A dropout that separates nothing stays as the task has it, and needs no check.
    for (const size_t i : Group(group)) {
      const Operation& operation = graph_.operations[i];
      const auto is_inside = [&](size_t input) { return group.contains(input); };
      if (operation.role == Role::Inactive && std::ranges::none_of(operation.inputs, is_inside)) group.erase(i);
    }
    for (const size_t i : group) plan_.places[i] = i == result ? Place::Kernel : Place::Fused;
    plan_.kernels.emplace(result, find_domain(graph_, group).value());
  }

  const Graph& graph_;
  bool has_backward_;
  const Style& style_;
  std::vector<Group> users_;
  Plan plan_;
};

}  // namespace

Plan make_plan(const Graph& graph, bool has_backward, const Style& style) {
  return Planner(graph, has_backward, style).run();
}

}  // namespace kettlecorn::writer
