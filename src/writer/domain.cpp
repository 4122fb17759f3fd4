#include "writer/domain.hpp"

#include <algorithm>
#include <utility>

#include "util/transformed.hpp"

namespace kettlecorn::writer {
namespace {

using Kind = Term::Kind;

constexpr int64_t kWidestHead = 256;  // A block of queries and one of values must fit in shared memory.

bool is_scaling(const Term& term) {
  return term.kind == Kind::Apply && (term.op == "*" || term.op == "/") && term.operands[1]->kind == Kind::Scalar;
}

class Survey {
 public:
  explicit Survey(Domain& domain) : domain_(domain) {}

  int new_axis() {
    domain_.extents.push_back(1);
    return static_cast<int>(domain_.extents.size()) - 1;
  }

  // False if some term cannot be computed where it stands.
  bool visit(const Use& use, bool is_source = false) {
    const Term& term = *use.term;
    for (size_t i = 0; i < use.axes.size(); ++i) {
      domain_.extents[use.axes[i]] = std::max(domain_.extents[use.axes[i]], term.shape[i]);
    }
    if (domain_.is_loaded(term)) {
      if (std::ranges::count(domain_.loads, use) == 0) domain_.loads.push_back(use);
      if (is_source) domain_.sources.insert(use);
      return true;
    }
    if (term.kind == Kind::Scalar || domain_.operand_axes.contains(use)) return !is_source || term.kind == Kind::Scalar;
    if (is_source ? !keeps_values(term) && term.kind != Kind::Softmax : term.kind == Kind::Repeat) return false;
    if (term.kind == Kind::Repeat) domain_.repeats.push_back(use);
    domain_.fixes_rank |= term.fixes_rank;
    domain_.operand_axes[use] = axes_of_operands(use);
    if (term.kind == Kind::Size || term.kind == Kind::Position) {
      for (const int axis : domain_.acts_along(use)) domain_.named_axes.insert(axis);
      return true;
    }
    if (term.kind == Kind::Concatenation) {
      if (std::exchange(domain_.concatenation, use)) return false;
      domain_.named_axes.insert(domain_.acts_along(use).front());
    }
    if (term.kind == Kind::Softmax && is_source) {
      domain_.anchors.push_back(use);
      return visit(domain_.operand(use, 1));
    }
    if (term.kind >= Kind::Reduce && term.kind != Kind::Softmax) domain_.anchors.push_back(use);
    for (size_t i = 0; i < term.operands.size(); ++i) {
      const bool reads_memory = is_source || term.kind >= Kind::Product || (term.kind == Kind::Gather && i == 0);
      if (!visit(domain_.operand(use, i), reads_memory)) return false;
      const bool is_direct = domain_.is_loaded(*term.operands[i]);
      if (reads_memory && !is_source && term.kind != Kind::Product && !is_direct) return false;
    }
    return true;
  }

 private:
  // All reductions of a kernel are over the same axes.
  int squeezed_axis(size_t index) {
    if (index == squeezed_.size()) squeezed_.push_back(new_axis());
    return squeezed_[index];
  }

  std::vector<Axes> axes_of_operands(const Use& use) {
    const Term& term = *use.term;
    Axes first = use.axes;
    switch (term.kind) {
      case Kind::Move: {
        first.clear();
        size_t squeezed = 0;
        for (const int axis : term.axes) first.push_back(axis < 0 ? squeezed_axis(squeezed++) : use.axes[axis]);
        return {first};
      }
      case Kind::Gather:
        if (term.op == "rows") return {{new_axis(), use.axes.back()}, use.axes};
        first[term.axes[0]] = new_axis();
        return {first, use.axes};
      case Kind::Repeat: {  // Keys and values share their heads.
        const auto [known, is_new] =
            repeated_.try_emplace({first[term.axes[0]], term.operands[0]->shape[term.axes[0]]}, 0);
        if (is_new) known->second = new_axis();
        first[term.axes[0]] = known->second;
        return {first};
      }
      case Kind::Concatenation: {
        Axes second = first;
        first[term.axes[0]] = new_axis();
        second[term.axes[0]] = new_axis();
        return {first, second};
      }
      case Kind::Scatter:
        if (term.op.starts_with("rows")) {
          first = {use.axes.back()};
          while (first.size() < term.operands[0]->shape.size()) first.insert(first.begin(), new_axis());
          return {first, first, use.axes};
        }
        first[term.axes[0]] = new_axis();
        return {first, first, use.axes};
      case Kind::Product:
        // Two products of one result share their summed axes, and find_domain() checks that they may.
        while (first.size() < term.operands[0]->shape.size()) first.push_back(new_axis());
        first = summed_.try_emplace({use.axes, first.size()}, first).first->second;
        return {first, first};
      case Kind::Convolution:
      case Kind::Window:
        return axes_of_windows(use);
      default:
        break;
    }
    std::vector<Axes> all;
    all.reserve(term.operands.size());
    for (const TermPtr& operand : term.operands)
      all.emplace_back(first.end() - std::ssize(operand->shape), first.end());
    return all;
  }

  std::vector<Axes> axes_of_windows(const Use& use) {
    const Term& term = *use.term;
    Axes input = use.axes;
    for (const int axis : term.axes) input[axis] = new_axis();
    if (term.operands.size() == 1) return {input};
    if (term.kind == Kind::Convolution) input[1] = new_axis();
    const bool is_transposed = term.op.ends_with("transposed");
    Axes weight = {is_transposed ? input[1] : use.axes[1], is_transposed ? use.axes[1] : input[1]};
    if (term.op.starts_with("grouped") || term.op == "depthwise") weight[1] = new_axis();
    while (weight.size() < input.size()) weight.push_back(new_axis());
    return {input, weight, use.axes};
  }

  Domain& domain_;
  Axes squeezed_;
  std::map<std::pair<Axes, size_t>, Axes> summed_;
  std::map<std::pair<int, int64_t>, int> repeated_;
};

Shape extents_of(const Domain& domain, const Axes& axes) {
  Shape extents;
  for (const int axis : axes) extents.push_back(domain.extents[axis]);
  return extents;
}

// A term that is broadcast would be computed many times over.
bool spans(const Domain& domain, const Use& use) { return use.term->shape == extents_of(domain, use.axes); }

std::string groups_of(const Term& term) {
  return term.options.contains("groups") ? term.options.at("groups").code.key() : "";
}

std::optional<Family> reduction_family(const Domain& domain) {
  const Use& first = domain.anchors.front();
  const Axes reduced = domain.acts_along(first);
  const auto is_alike = [&](const Use& other) {
    const bool is_reduction = other.term->kind == Kind::Reduce || other.term->kind == Kind::Scan;
    if (!is_reduction || other.axes != first.axes || groups_of(*other.term) != groups_of(*first.term)) return false;
    const Shape& shape = other.term->operands[0]->shape;
    const auto is_whole = [&](int axis) { return shape[axis] == domain.extents[other.axes[axis]]; };
    return domain.acts_along(other) == reduced && std::ranges::all_of(other.term->axes, is_whole);
  };
  const auto spans_domain = [&](const Use& anchor) { return spans(domain, domain.operand(anchor, 0)); };
  if (!std::ranges::all_of(domain.anchors, is_alike) || std::ranges::none_of(domain.anchors, spans_domain)) return {};
  if (domain.result.axes != first.axes && domain.result.axes != without(first.axes, reduced)) return {};
  // The result has all of the reduced axes or none, and so has what is computed after the reductions.
  Shape kept = extents_of(domain, domain.result.axes);
  for (size_t i = 0; i < kept.size(); ++i) kept[i] = has_axis(reduced, domain.result.axes[i]) ? 1 : kept[i];
  if (!spans(domain, domain.result) && (domain.result.term->shape != kept || !groups_of(*first.term).empty()))
    return {};
  const auto is_scan = [](const Use& anchor) { return anchor.term->kind == Kind::Scan; };
  if (std::ranges::any_of(domain.anchors, is_scan)) return Family::Scan;
  return has_axis(reduced, first.axes.back()) ? Family::Row : Family::Column;
}

bool is_attention(const Domain& domain) {
  if (domain.anchors.size() != 3) return false;
  const auto& [outer, softmax, inner] = std::tie(domain.anchors[0], domain.anchors[1], domain.anchors[2]);
  if (softmax.term->kind != Kind::Softmax || inner.term->kind != Kind::Product || inner.axes != softmax.axes ||
      domain.source(domain.operand(outer, 0)) != softmax || !spans(domain, inner)) {
    return false;
  }
  const Axes keys = without(domain.operand(outer, 0).axes, outer.axes);
  const Axes head = without(domain.operand(inner, 0).axes, inner.axes);
  const Axes value = without(outer.axes, inner.axes);
  const Use query = domain.source(domain.operand(inner, 0));
  const Axes& q = query.axes;
  const Axes k = domain.source(domain.operand(inner, 1)).axes;
  const Axes queries =
      without(without(without(q, k), domain.source(domain.operand(outer, 1)).axes), domain.repeated_axes());
  const auto repeats_heads = [&](const Use& repeat) {
    const int axis = domain.acts_along(repeat)[0];
    const auto place = std::ranges::find(q, axis);
    const bool is_head =
        place != q.end() && place != q.begin() && query.term->shape[place - q.begin()] == domain.extents[axis];
    return is_head && has_axis(outer.axes, axis) && domain.is_loaded(*repeat.term->operands[0]);
  };
  return std::ranges::all_of(domain.repeats, repeats_heads) && keys.size() == 1 && head.size() == 1 &&
         value.size() == 1 && keys == domain.acts_along(softmax) && !has_axis(q, keys[0]) && !queries.empty() &&
         domain.extents[head[0]] <= kWidestHead && domain.extents[value[0]] <= kWidestHead;
}

// Two weights on one input, as in a gated unit.
bool are_twins(const Domain& domain, const Use& first, const Use& second) {
  const auto source = [&](const Use& product, size_t index) { return domain.source(domain.operand(product, index)); };
  return second.term->kind == Kind::Product && first.axes == second.axes && spans(domain, second) &&
         source(first, 0) == source(second, 0) && source(first, 1).axes == source(second, 1).axes;
}

std::optional<Family> family_of(const Domain& domain) {
  if (domain.anchors.empty()) return Family::Pointwise;
  if (domain.concatenation) return {};
  const Use& first = domain.anchors.front();
  if (first.term->kind == Kind::Reduce || first.term->kind == Kind::Scan) return reduction_family(domain);
  if (first.term->kind == Kind::Scatter) {
    const bool is_last = domain.operand(domain.result, 0) == first && domain.anchors.size() == 1;
    return is_last && domain.is_loaded(*first.term->operands[2]) ? std::optional(Family::Scatter) : std::nullopt;
  }
  if (first.axes != domain.result.axes || !spans(domain, first)) return {};
  if (first.term->kind == Kind::Product && is_attention(domain)) return Family::Attention;
  const bool has_twin =
      domain.anchors.size() == 2 && first.term->kind == Kind::Product && are_twins(domain, first, domain.anchors[1]);
  if (domain.anchors.size() > 1 && !has_twin) return {};
  return first.term->kind == Kind::Product       ? Family::Product
         : first.term->kind == Kind::Convolution ? Family::Convolution
                                                 : Family::Window;
}

bool can_store(const Domain& domain, const Use& other) {
  if (domain.family == Family::Scatter) return false;
  if (other.axes == domain.result.axes && other.term->shape == domain.result.term->shape) return true;
  if (domain.family != Family::Row && domain.family != Family::Column) return false;
  const Use& first = domain.anchors.front();
  Shape kept = extents_of(domain, first.axes);
  for (const int axis : first.term->axes) kept[axis] = 1;
  return other.axes == first.axes && other.term->shape == kept && groups_of(*first.term).empty();
}

}  // namespace

bool keeps_values(const Term& term) {
  return term.kind == Kind::Move || term.kind == Kind::Repeat || (term.kind == Kind::Apply && term.op.empty()) ||
         is_scaling(term);
}

bool has_axis(const Axes& axes, int axis) { return std::ranges::find(axes, axis) != axes.end(); }

Axes without(Axes axes, const Axes& removed) {
  std::erase_if(axes, [&](int axis) { return has_axis(removed, axis); });
  return axes;
}

Axes joined(Axes first, const Axes& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

bool Domain::is_loaded(const Term& term) const {
  return term.kind == Kind::Tensor || (term.operation && !operations.contains(*term.operation));
}

bool Domain::is_stored(const Use& use) const { return use == result || std::ranges::count(others, use) > 0; }

Use Domain::operand(const Use& use, size_t index) const {
  return {use.term->operands[index].get(), operand_axes.at(use)[index]};
}

Use Domain::source(const Use& use) const {
  return !is_loaded(*use.term) && keeps_values(*use.term) ? source(operand(use, 0)) : use;
}

Axes Domain::acts_along(const Use& use) const {
  Axes axes;
  for (const int axis : use.term->axes) axes.push_back(use.axes[axis]);
  return axes;
}

Axes Domain::repeated_axes() const {
  return transformed(repeats, [&](const Use& repeat) { return acts_along(repeat)[0]; });
}

int Domain::part_axis(size_t index) const {
  return operand(concatenation.value(), index).axes[concatenation.value().term->axes[0]];
}

std::optional<Domain> find_domain(const Graph& graph, const std::set<size_t>& operations,
                                  const std::vector<size_t>& others) {
  Domain domain = {.operations = operations, .result = {graph.operations[*operations.rbegin()].result.get()}};
  Survey survey(domain);
  while (domain.result.axes.size() < domain.result.term->shape.size()) domain.result.axes.push_back(survey.new_axis());
  if (!survey.visit(domain.result)) return std::nullopt;
  for (const size_t index : others) {
    const Term* term = graph.operations[index].result.get();
    const auto known = std::ranges::find(domain.operand_axes, term, [](const auto& entry) { return entry.first.term; });
    if (known == domain.operand_axes.end() && term->shape != domain.result.term->shape) return std::nullopt;
    const Use other = known != domain.operand_axes.end() ? known->first : Use{term, domain.result.axes};
    if (!survey.visit(domain.others.emplace_back(other))) return std::nullopt;
  }
  const std::optional<Family> family = family_of(domain);
  if (!family || (!domain.repeats.empty() && family != Family::Attention)) return std::nullopt;
  domain.family = *family;
  const auto is_storable = [&](const Use& other) { return can_store(domain, other); };
  return std::ranges::all_of(domain.others, is_storable) ? std::optional(domain) : std::nullopt;
}

bool add_pointwise(Domain& domain, const Use& value) {
  const size_t anchors = domain.anchors.size();
  return Survey(domain).visit(value) && domain.anchors.size() == anchors;
}

}  // namespace kettlecorn::writer
