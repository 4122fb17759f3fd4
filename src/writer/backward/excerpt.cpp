#include "writer/backward/excerpt.hpp"

#include <algorithm>

#include "writer/families/attention.hpp"

namespace kettlecorn::writer {

const Value* dense_tensor(Graph& graph, const std::string& dtype, const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t i = shape.size(); i-- > 1;) strides[i - 1] = strides[i] * shape[i];
  return &graph.literals.emplace_back(Value{ValueKind::Tensor, dtype, shape, strides, true});
}

Expr Excerpt::add_argument(const std::string& name, Input input) {
  Expr variable = new_variable(name);
  graph.arguments.push_back({nullptr, variable});
  inputs.emplace(variable.variable(), std::move(input));
  return variable;
}

TermPtr Excerpt::load(const Term& tensor, Input::Form form) {
  TermPtr& loaded = loads_[{&tensor, form}];
  if (loaded) return loaded;
  auto [name, observed] = sources_.stored(tensor);
  Shape shape = tensor.shape;
  if (form == Input::Form::Rows) shape = {elements(shape) / shape.back(), shape.back()};
  if (form != Input::Form::Whole) observed = {dense_tensor(graph, observed.front()->text, shape)};
  if (form == Input::Form::Shape) name += "_shape";
  const HostValue host = {.code = add_argument(name, {form, &tensor}), .observed = observed, .name = name};
  if (!tensor.host.owner.empty()) host.code.variable()->alternative = tensor.host.owner + "_" + name;
  loaded = std::make_shared<Term>(Term{.kind = Term::Kind::Tensor,
                                       .op = form == Input::Form::Shape ? std::string(kShapeOf) : "",
                                       .shape = shape,
                                       .host = host,
                                       .is_float = tensor.is_float,
                                       .name = name});
  return loaded;
}

HostValue Excerpt::own(HostValue setting) {
  if (!setting.code || setting.is_literal) return setting;
  Expr& variable = settings_[setting.code.key()];
  if (!variable) variable = add_argument(setting.name, {Input::Form::Setting, nullptr, setting});
  if (!setting.owner.empty()) variable.variable()->alternative = setting.owner + "_" + setting.name;
  setting.code = variable;
  setting.owner.clear();
  return setting;
}

size_t Excerpt::add_operation(const TermPtr& result, Operation operation) {
  operation.result = result;
  result->operation = graph.operations.size();
  graph.operations.push_back(std::move(operation));
  return graph.operations.size() - 1;
}

TermPtr Excerpt::copy(const TermPtr& term) {
  if (!computed_.contains(term.get()) && sources_.is_loaded(*term))
    return load(*term, shapes_only_.contains(term.get()) ? Input::Form::Shape : Input::Form::Whole);
  if (term->kind == Term::Kind::Apply && (term->op == kShapeOf || term->op == kRowsOf)) {
    const Term& tensor = *term->operands[0];
    return load(tensor, term->op == kRowsOf           ? Input::Form::Rows
                        : sources_.has_values(tensor) ? Input::Form::Whole
                                                      : Input::Form::Shape);
  }
  if (copies_.contains(term.get())) return copies_.at(term.get());
  const TermPtr copied = std::make_shared<Term>(*term);
  copied->operation.reset();
  copied->formula.reset();
  // A size is that of axes, and not of its operand's values. Only a product's says which axes through its operand.
  if (term->kind == Term::Kind::Size && term->op.empty()) copied->operands.clear();
  for (TermPtr& operand : copied->operands) operand = copy(operand);
  copied->host = own(copied->host);
  for (auto& [name, option] : copied->options) option = own(option);
  if (term->operation) {
    const Operation& original = whole_.operations[*term->operation];
    add_operation(
        copied,
        {.name = original.name, .role = original.role, .observed = original.observed, .target = original.target});
  }
  return copies_[term.get()] = copied;
}

size_t Excerpt::store(const TermPtr& copied, const Term& original, const std::string& operation) {
  const size_t index = copied->operation ? *copied->operation : add_operation(copied, {.name = operation});
  auto [name, observed] = sources_.stored(original);
  graph.operations[index].stored_as = std::move(name);
  graph.operations[index].observed = std::move(observed);
  return index;
}

std::optional<Domain> Excerpt::domain_of(const std::vector<TermPtr>& results, const std::string& operation) {
  for (const TermPtr& result : results) computed_.insert(result.get());
  std::vector<size_t> others;
  for (size_t i = 0; i + 1 < results.size(); ++i) others.push_back(store(copy(results[i]), *results[i], operation));
  TermPtr main = copy(results.back());
  if (main->operation != graph.operations.size() - 1 || !main->op.empty())
    main = std::make_shared<Term>(Term{.operands = {main}, .shape = main->shape, .is_float = main->is_float});
  Operation& last = graph.operations[store(main, *results.back(), operation)];
  for (size_t i = 0; i < graph.arguments.size(); ++i) last.arguments.push_back(i);
  std::set<size_t> all;
  while (all.size() < graph.operations.size()) all.insert(all.size());
  return find_domain(graph, all, others);
}

Use Excerpt::add_result(const Term& term, const Axes& axes, Domain& domain) {
  const TermPtr result = std::make_shared<Term>(Term{.op = "given", .shape = term.shape});
  domain.operations.insert(store(result, term, ""));
  return {result.get(), axes};
}

std::optional<Domain> Excerpt::domain_of(const AnchorGradient& gradient) {
  for (const TermPtr& read : gradient.results.front()->operands) {
    if (read->op == kShapeOf && !sources_.has_values(*read->operands[0])) shapes_only_.insert(read->operands[0].get());
  }
  computed_.insert(gradient.anchor.get());
  const TermPtr chain = gradient.chain ? copy(gradient.chain) : nullptr;
  std::optional<Domain> domain = domain_of({gradient.anchor}, "");
  if (!domain) return std::nullopt;
  const Use anchor = domain->anchors.front();
  const auto add_load = [&](const Term& tensor, const Axes& axes) {
    return domain->loads.emplace_back(Use{load(tensor, Input::Form::Whole).get(), axes});
  };
  Domain::Gradient& own = domain->gradient.emplace();
  own.incoming = add_load(*gradient.incoming, anchor.axes);
  std::vector<Axes> axes(gradient.results.size());
  if (chain) {
    const AttentionAxes attention(*domain);
    for (const TermPtr& saved : gradient.saved)
      own.saved.push_back(
          add_load(*saved, saved == gradient.anchor ? anchor.axes : without(anchor.axes, attention.value)));
    own.given = {copy(gradient.given).get(), attention.softmax.axes};
    own.chain = {chain.get(), attention.softmax.axes};
    if (!add_pointwise(*domain, own.chain)) return std::nullopt;
    for (size_t i = 0; i < axes.size(); ++i) axes[i] = attention.gradient_axes(i);
  } else {
    axes = {domain->operand(anchor, gradient.operand).axes};
  }
  for (size_t i = 0; i < axes.size(); ++i) domain->others.push_back(add_result(*gradient.results[i], axes[i], *domain));
  domain->result = domain->others.front();
  domain->others.erase(domain->others.begin());
  return domain;
}

}  // namespace kettlecorn::writer
