#include "writer/trace.hpp"

#include <algorithm>
#include <numeric>

#include "judge/operators.hpp"

namespace kettlecorn::writer {

using syntax::Kind;
using syntax::Node;

int64_t elements(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies{});
}

bool merges(const Value& tensor, size_t count) {
  int64_t step = 0;
  for (size_t i = std::min(count, tensor.shape.size()); i-- > 0;) {
    if (tensor.shape[i] == 1) continue;
    if (step != 0 && tensor.strides[i] != step) return false;
    step = std::max<int64_t>(tensor.strides[i] * tensor.shape[i], 1);
  }
  return true;
}

bool all_are(const Observed& values, ValueKind kind) {
  return !values.empty() && std::ranges::all_of(values, [&](const Value* value) { return value->kind == kind; });
}

bool agree(const Observed& values) {
  return !values.empty() && std::ranges::all_of(values, [&](const Value* value) {
    return value->kind == values.front()->kind && value->text == values.front()->text;
  });
}

Trace::Trace(syntax::Tree task, Recording recording, bool has_backward)
    : task_(std::move(task)), recording_(std::move(recording)), has_backward_(has_backward) {
  for (size_t i = 0; i < recording_.sites.size(); ++i) sites_.emplace(recording_.sites[i].span, i);
}

const Site* Trace::site(const Node& node) const {
  // These have the span of another node.
  if (node.is(Kind::expr_stmt) || node.is(Kind::for_clause) || node.is(Kind::other)) return nullptr;
  const auto found = sites_.find({node.span.begin, node.span.end});
  return found == sites_.end() ? nullptr : &recording_.sites[found->second];
}

int64_t Trace::most_elements() const {
  int64_t most = 0;
  for (const Value& value : recording_.values) most = std::max(most, value.varies ? elements(value.shape) : 0);
  return most;
}

Observed Trace::values(const Node& expression) const {
  Observed values;
  if (const Site* found = site(expression)) {
    for (const size_t index : found->values) values.push_back(&value(index));
  }
  return values;
}

std::string Trace::work(const Node& node) const { return is_left(node) ? "" : own_work(node); }

std::set<std::string> Trace::left_operators() const {
  std::set<std::string> names;
  for (const Node* node : left_) names.insert(own_work(*node));
  names.erase("");
  return names;
}

std::string Trace::own_work(const Node& node) const {
  const Site* found = site(node);
  if (found == nullptr) return {};
  const auto is_work = [](const std::string& name) { return kind_of_operator(name) >= OperatorKind::Rearranges; };
  const auto first = std::ranges::find_if(found->operators, is_work);
  return first == found->operators.end() ? "" : *first;
}

bool Trace::has_work_within(const Node& node) const {
  return std::ranges::any_of(node.walk(), [&](const Node& part) { return !work(part).empty(); });
}

bool Trace::ran_in_constructor(const Node& node) const { return site(node) != nullptr && site(node)->in_constructor; }

bool Trace::ran(const Node& node) const {
  return std::ranges::any_of(node.walk(), [&](const Node& part) { return site(part) != nullptr; });
}

const Node* Trace::maker(const Value& module) const {
  if (!module.made_at) return nullptr;
  const syntax::Span span = {module.made_at->first, module.made_at->second};
  for (const Node& node : task_.root().walk()) {
    if (node.is(Kind::call) && node.span == span) return &node;
  }
  return nullptr;
}

}  // namespace kettlecorn::writer
