#include "writer/backward/derivative.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "util/text.hpp"
#include "util/transformed.hpp"
#include "writer/backward/linear.hpp"
#include "writer/families/attention.hpp"
#include "writer/formula.hpp"
#include "writer/kernel.hpp"
#include "writer/unwritable.hpp"

namespace kettlecorn::writer {
namespace {

using Kind = Term::Kind;

std::string rule_name(const Term& term) {
  static const std::map<std::string, std::string> kOperators = {
      {"+", "plus"}, {"-", "minus"}, {"*", "times"}, {"/", "over"}};
  if (term.kind != Kind::Apply) return (term.kind == Kind::Reduce ? "reduce_" : "scan_") + term.op;
  if (term.op == "-" && term.operands.size() == 1) return "negated";
  if (term.op == "*" && term.operands[0] == term.operands[1]) return "squared";
  return kOperators.contains(term.op) ? kOperators.at(term.op) : replace_all(term.op, ".", "_");
}

bool passes_through(const Term& term) {
  return term.kind == Kind::Apply && (term.op.empty() || term.op == "causal" || term.op == "may_be_empty");
}

// Where a kernel applies several layers, their results are told apart by the layers' names.
void name_after_layers(const Graph& graph, const Domain& domain) {
  if (domain.family != Family::Product || domain.anchors.size() < 2) return;
  for (const size_t index : domain.operations) {
    const TermPtr& result = graph.operations[index].result;
    const auto is_outside = [&](const Term& term) {
      return &term != result.get() && (term.operation || term.kind == Kind::Tensor);
    };
    for (const TermPtr& term : terms_under({result}, is_outside)) {
      if (result->name.empty() && term->kind == Kind::Tensor) result->name = term->host.owner;
    }
  }
}

class Differentiator {
 public:
  Differentiator(Evaluation& evaluation, const OperatorTable& table, const Domain& domain, Derivative& derivative)
      : evaluation_(evaluation), table_(table), domain_(domain), derivative_(derivative) {}

  // From here on, a gradient is wanted for this term, or none is, and what it is computed from does not matter.
  void fix(const Term* term, bool is_wanted) { fixed_[term] = is_wanted; }

  // Returns the gradients of the loads and the fixed terms.
  std::map<const Term*, TermPtr> run(const TermPtr& root, const TermPtr& gradient) {
    const std::vector<TermPtr> order = terms_under({root}, [&](const Term& term) { return is_leaf(term); });
    gradients_[root.get()] = gradient;
    for (auto next = order.rbegin(); next != order.rend(); ++next) {
      const TermPtr& term = *next;
      if (is_leaf(*term)) continue;
      if (term->operation) derivative_.operations[term.get()] = evaluation_.graph.operations[*term->operation].name;
      evaluation_.operation.name = derivative_.operations[term.get()];
      for (const TermPtr& operand : term->operands)
        derivative_.operations.try_emplace(operand.get(), evaluation_.operation.name);
      if (!gradients_.contains(term.get())) continue;
      name_gradient(*term);
      step(term, gradients_.at(term.get()));
    }
    std::erase_if(gradients_, [&](const auto& entry) { return !is_leaf(*entry.first); });
    return gradients_;
  }

 private:
  bool is_leaf(const Term& term) const { return domain_.is_loaded(term) || fixed_.contains(&term); }

  bool needs(const Term& term) {
    if (fixed_.contains(&term)) return fixed_.at(&term);
    if (!term.is_float) return false;
    if (domain_.is_loaded(term)) return std::ranges::any_of(evaluation_.graph.observed(term), &Value::needs_gradient);
    if (!needs_.contains(&term)) {
      const bool is_attention = domain_.family == Family::Attention && &term == domain_.anchors[0].term;
      needs_[&term] =
          is_attention || std::ranges::any_of(term.operands, [&](const TermPtr& one) { return needs(*one); });
    }
    return needs_.at(&term);
  }

  void name_gradient(const Term& term) {
    Term& gradient = *gradients_.at(&term);
    const bool computes =
        term.operation && evaluation_.graph.operations[*term.operation].role == Operation::Role::Computes;
    const bool has_name = !term.name.empty() && term.name != "x";  // which stands for too many values
    if (!gradient.name.empty() || (!has_name && !computes)) return;
    const std::string usual = result_name(evaluation_.operation.name);
    gradient.name = "grad_" + (has_name ? term.name : usual.empty() ? evaluation_.operation.name : usual);
  }

  void add(const TermPtr& term, const TermPtr& gradient) {
    TermPtr& total = gradients_[term.get()];
    total = total ? evaluation_.pointwise("+", {total, gradient}) : gradient;
  }

  // Whether an axis has a size of 1 at any sizes. A trace alone cannot tell that from a batch of 1.
  bool is_unit(const Term& term, int axis) const {
    if (axis < 0) return true;
    if (term.shape[axis] > 1) return false;
    if (domain_.is_loaded(term)) return !evaluation_.graph.observed(term).front()->varies && term.shape.size() > 1;
    if (term.kind == Kind::Move) {
      const auto from = std::ranges::find(term.axes, axis);
      return from == term.axes.end() || is_unit(*term.operands[0], static_cast<int>(from - term.axes.begin()));
    }
    if (term.kind == Kind::Size || (term.kind == Kind::Reduce && has_axis(term.axes, axis))) return true;
    return (term.kind == Kind::Apply || term.kind == Kind::Reduce) &&
           std::ranges::all_of(term.operands, [&](const TermPtr& one) {
             return is_unit(*one, axis - static_cast<int>(term.shape.size() - one->shape.size()));
           });
  }

  // Sums over the axes along which `operand` was broadcast.
  void add_summed(const TermPtr& operand, const Term& user, const TermPtr& gradient) {
    const int missing = static_cast<int>(gradient->shape.size() - operand->shape.size());
    Axes axes;
    for (int axis = 0; axis < std::ssize(gradient->shape); ++axis) {
      const bool has_rank = user.shape.size() == gradient->shape.size();
      const bool was_spread = axis >= missing && operand->shape[axis - missing] == 1 && gradient->shape[axis] > 1;
      if (axis < missing || was_spread || (has_rank && is_unit(*operand, axis - missing) && !is_unit(user, axis)))
        axes.push_back(axis);
    }
    add(operand, summed(gradient, axes, missing));
  }

  const syntax::Node& rule(const std::string& name) const {
    const syntax::Node* found = table_.gradient(name);
    if (found == nullptr) throw Unwritable(fmt::format("the gradient of `{}`", evaluation_.operation.name));
    return *found;
  }

  void apply_rule(const syntax::Node& rule, Scope scope, const std::vector<std::string>& parameters,
                  const TermPtr& term, const TermPtr& gradient) {
    scope.insert({{"grad", gradient}, {"out", term}});
    const std::vector<TermPtr> found = evaluation_.gradients(rule, scope);
    for (size_t i = 0; i < std::min(found.size(), parameters.size()); ++i) {
      const TermPtr operand = found[i] ? evaluation_.term(scope.at(parameters[i])) : nullptr;
      if (operand && needs(*operand)) add_summed(operand, *term, with_shapes(found[i]));
    }
  }

  // `_spread` names a term for its shape alone, which the tensors under that term give.
  TermPtr with_shapes(const TermPtr& gradient) {
    const auto is_settled = [&](const Term& term) { return derivative_.operations.contains(&term) || is_leaf(term); };
    for (const TermPtr& term : terms_under({gradient}, is_settled)) {
      if (term->op == "spread" && spread_.insert(term).second) term->operands[1] = shapes_under(term->operands[1]);
    }
    return gradient;
  }

  TermPtr shapes_under(const TermPtr& term) {
    if (domain_.is_loaded(*term)) return shape_of(term);
    if (term->kind == Kind::Move || term->kind == Kind::Scan || term->kind == Kind::Softmax) {
      Term moved = *term;
      moved.operands = {shapes_under(term->operands.back())};
      moved.operation.reset();
      return term->kind == Kind::Move ? made(std::move(moved)) : moved.operands[0];
    }
    if (term->kind != Kind::Apply)
      throw Unwritable(fmt::format("the gradient of `{}` after this", evaluation_.operation.name));
    std::vector<Operand> parts;
    for (const TermPtr& operand : term->operands) {
      if (operand->shape == term->shape && operand->is_float && operand->kind != Kind::Scalar)
        return shapes_under(operand);
    }
    for (const TermPtr& operand : term->operands) {
      if (elements(operand->shape) > 1) parts.emplace_back(shapes_under(operand));
    }
    return evaluation_.pointwise("spread", parts);
  }

  TermPtr shape_of(const TermPtr& load) {
    TermPtr& shape = shapes_[load.get()];
    if (!shape) shape = made({.op = std::string(kShapeOf), .operands = {load}, .shape = load->shape});
    return shape;
  }

  HostValue axes_of(const Term& term) const {
    const int offset = term.fixes_rank ? 0 : static_cast<int>(term.shape.size());
    const auto dims = transformed(term.axes, [&](int axis) { return axis - offset; });
    return literal_value(evaluation_.graph, fmt::format("({},)", fmt::join(dims, ", ")));
  }

  void step(const TermPtr& term, const TermPtr& gradient) {
    if (term->formula) {
      const auto parameters = transformed(syntax::parameters(*term->formula->node), &syntax::Node::text);
      const auto groups = term->formula->scope.find("groups");
      const bool has_groups =
          groups != term->formula->scope.end() && !evaluation_.host(groups->second).code.is_atom("None");
      term->stays_together |= has_groups;
      return apply_rule(rule(term->formula->node->text()), term->formula->scope, parameters, term, gradient);
    }
    if (passes_through(*term)) return add(term->operands[0], gradient);
    switch (term->kind) {
      case Kind::Move:
        return add(term->operands[0], moved_back(*term, gradient));
      case Kind::Gather:
        return gather(*term, gradient);
      case Kind::Scatter:
        return scatter(*term, gradient);
      case Kind::Product:
        return domain_.family == Family::Attention ? attention(term, gradient) : product(*term, gradient);
      case Kind::Convolution:
      case Kind::Window:
        return window(term, gradient);
      default:
        break;
    }
    std::vector<std::string> parameters = {"x", "y", "z"};
    parameters.resize(term->operands.size());
    Scope scope = {{"dim", axes_of(*term)}};
    for (size_t i = 0; i < parameters.size(); ++i) scope.emplace(parameters[i], term->operands[i]);
    apply_rule(rule(rule_name(*term)), scope, parameters, term, gradient);
  }

  void gather(const Term& term, TermPtr gradient) {
    const TermPtr& table = term.operands[0];
    if (term.op == "rows") {
      const Scope scope = {
          {"grad", gradient}, {"ids", term.operands[1]}, {"padding_idx", term.options.at("padding_idx")}};
      gradient = evaluation_.gradients(rule("lookup"), scope).at(0);
    }
    add(table, made({.kind = Kind::Scatter,
                     .op = term.op == "rows" ? "rows_to_zeros" : "to_zeros",
                     .operands = {gradient, term.operands[1], shape_of(table)},
                     .shape = table->shape,
                     .axes = term.axes,
                     .fixes_rank = term.fixes_rank}));
  }

  void scatter(const Term& term, const TermPtr& gradient) {
    if (needs(*term.operands[2])) add(term.operands[2], gradient);
    if (!needs(*term.operands[0])) return;
    add(term.operands[0], made({.kind = Kind::Gather,
                                .operands = {gradient, term.operands[1]},
                                .shape = term.operands[0]->shape,
                                .axes = term.axes,
                                .fixes_rank = term.fixes_rank}));
  }

  void product(const Term& term, const TermPtr& gradient) {
    const auto is_loaded = [&](const Term& one) { return domain_.is_loaded(one); };
    for (size_t index = 0; index < 2; ++index) {
      if (!needs(*term.operands[index])) continue;
      const auto [factor, own] = factor_gradient(evaluation_, term, index, gradient, is_loaded);
      add(factor, own);
    }
  }

  static TermPtr of_anchor(AnchorGradient& step, const Shape& shape, std::vector<TermPtr> reads) {
    reads.push_back(step.incoming);
    return step.results.emplace_back(
        made({.op = std::string(kOfAnchor), .operands = std::move(reads), .shape = shape}));
  }

  void window(const TermPtr& term, const TermPtr& gradient) {
    const TermPtr& input = term->operands[0];
    const TermPtr weight = term->operands.size() > 1 ? term->operands[1] : nullptr;
    const auto by_own_kernel = [&](const TermPtr& operand, std::vector<TermPtr> reads) {
      AnchorGradient& step = derivative_.anchors.emplace_back(AnchorGradient{term, gradient});
      std::erase(reads, nullptr);
      add(operand, of_anchor(step, operand->shape, std::move(reads)));
      step.operand = operand == weight ? 1 : 0;
    };
    if (weight && needs(*weight)) by_own_kernel(weight, {input, shape_of(weight)});
    if (!needs(*input)) return;
    if (const TermPtr adjoint = adjoint_of(evaluation_, *term, gradient, shape_of(input))) return add(input, adjoint);
    by_own_kernel(input, {term->op.ends_with("max") ? input : shape_of(input), weight});
  }

  static TermPtr shared(const Term* wanted, const std::vector<TermPtr>& terms) {
    return *std::ranges::find(terms, wanted, &TermPtr::get);
  }

  void attention(const TermPtr& outer, const TermPtr& gradient) {
    const AttentionAxes axes(domain_);
    const std::vector<TermPtr> terms = terms_under({outer}, [&](const Term& term) { return domain_.is_loaded(term); });
    const TermPtr scores = axes.softmax.term->operands[1];
    const auto extents = [&](const Axes& all) {
      return transformed(all, [&](int axis) { return domain_.extents[axis]; });
    };
    const Shape rows = extents(without(axes.outer.axes, axes.value));
    AnchorGradient step = {.anchor = outer, .incoming = gradient, .saved = {outer}};
    for (const char* name : {"peak", "total"}) step.saved.push_back(made({.op = "given", .shape = rows, .name = name}));
    step.given = made({.op = "given", .shape = scores->shape, .name = "grad_scores"});
    Differentiator to_product(evaluation_, table_, domain_, derivative_);
    for (const Use& load : domain_.loads) to_product.fix(load.term, false);
    to_product.fix(axes.inner.term, true);
    step.chain = to_product.run(scores, step.given).at(axes.inner.term);

    std::vector<TermPtr> reads = step.saved;
    std::ranges::copy_if(terms, std::back_inserter(reads),
                         [&](const TermPtr& term) { return domain_.is_loaded(*term); });
    for (const Use& factor : {axes.q, axes.k, axes.v}) {
      // A factor that several heads or samples share gets a gradient for each, and these are then summed.
      const TermPtr own = of_anchor(step, extents(axes.gradient_axes(step.results.size())), reads);
      if (needs(*factor.term)) add_summed(shared(factor.term, terms), *own, own);
    }
    if (needs(*scores)) add(scores, of_anchor(step, scores->shape, reads));
    derivative_.anchors.push_back(std::move(step));
  }

  Evaluation& evaluation_;
  const OperatorTable& table_;
  const Domain& domain_;
  Derivative& derivative_;
  std::map<const Term*, bool> fixed_;
  std::map<const Term*, bool> needs_;
  std::map<const Term*, TermPtr> gradients_;
  std::map<const Term*, TermPtr> shapes_;
  std::set<TermPtr> spread_;
};

}  // namespace

std::vector<TermPtr> terms_under(const std::vector<TermPtr>& roots, const std::function<bool(const Term&)>& stops) {
  std::vector<TermPtr> order;
  std::set<const Term*> seen;
  const std::function<void(const TermPtr&)> visit = [&](const TermPtr& term) {
    if (!seen.insert(term.get()).second) return;
    if (!stops(*term) && term->kind != Kind::Size) std::ranges::for_each(term->operands, visit);
    order.push_back(term);
  };
  std::ranges::for_each(roots, visit);
  return order;
}

Derivative differentiate(const Trace& trace, const OperatorTable& table, Graph& graph, const Domain& domain) {
  const TermPtr result = graph.operations[*domain.operations.rbegin()].result;
  Derivative derivative = {made({.kind = Kind::Tensor, .shape = result->shape, .name = "grad"})};
  name_after_layers(graph, domain);
  Operation scratch;
  Evaluation evaluation(trace, table, graph, scratch);
  Differentiator differentiator(evaluation, table, domain, derivative);
  if (domain.family == Family::Attention) differentiator.fix(domain.anchors[2].term, false);
  try {
    derivative.of_loads = differentiator.run(result, derivative.incoming);
  } catch (const Disagreement&) {
    throw Unwritable(fmt::format("the gradient of `{}`, whose settings differ between calls", scratch.name));
  }
  derivative.checks = scratch.checks;
  return derivative;
}

}  // namespace kettlecorn::writer
