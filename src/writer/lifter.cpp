#include "writer/lifter.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "util/text.hpp"
#include "writer/certainty.hpp"
#include "writer/contraction.hpp"
#include "writer/devices.hpp"
#include "writer/layers.hpp"
#include "writer/names.hpp"
#include "writer/print.hpp"
#include "writer/unwritable.hpp"

namespace kettlecorn::writer {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::Node;

// Of work that must be a kernel's. Unlike other failures, it is not mended by leaving an enclosing cast to PyTorch.
struct UnwritableWork : Unwritable {
  UnwritableWork(const Unwritable& cause, const Node& node) : Unwritable(cause.what(), node) {}
};

std::string operator_name(const Node& node) {
  static const std::map<std::string, std::string> names = {{"+", "add"},
                                                           {"-", "sub"},
                                                           {"*", "mul"},
                                                           {"/", "div"},
                                                           {"**", "pow"},
                                                           {"@", "matmul"},
                                                           {"&", "bitwise_and"},
                                                           {"|", "bitwise_or"},
                                                           {">>", "bitwise_right_shift"},
                                                           {"<<", "bitwise_left_shift"},
                                                           {"==", "eq"},
                                                           {"!=", "ne"},
                                                           {"<", "lt"},
                                                           {"<=", "le"},
                                                           {">", "gt"},
                                                           {">=", "ge"}};
  if (node.is(Kind::unary_op)) return node.text() == "-" ? "neg" : node.text() == "~" ? "bitwise_not" : "";
  const bool is_binary = node.is(Kind::bin_op) || node.is(Kind::compare);
  return is_binary && names.contains(node.text()) ? names.at(node.text()) : "";
}

// "values" for `x.max(1).values` or `x.max(1)[0]`.
std::string field_of(const Trace& trace, const Node& node) {
  const Node* call = node.is(Kind::attribute) || node.is(Kind::subscript) ? node.child(Field::value) : nullptr;
  if (call == nullptr || !call->is(Kind::call) || trace.work(*call).empty() ||
      !all_are(trace.values(*call), ValueKind::Sequence))
    return {};
  if (node.is(Kind::attribute)) return node.text();
  return node.child(Field::slice)->is(Kind::integer, "0")   ? "values"
         : node.child(Field::slice)->is(Kind::integer, "1") ? "indices"
                                                            : "";
}

// The tensor of `x.transpose(-1, -2)`, or null.
const Node* transposed_operand(const Trace& trace, const Node& node) {
  if (node.is(Kind::attribute, "mT")) return node.child(Field::value);
  if (!node.is(Kind::call) || !node.child(Field::func)->is(Kind::attribute, "transpose")) return nullptr;
  const Node* tensor = node.child(Field::func)->child(Field::value);
  const std::vector<const Node*> dims = node.children(Field::args);
  if (dims.size() != 2 || !all_are(trace.values(*tensor), ValueKind::Tensor)) return nullptr;
  const std::set<std::string_view> given = {trace.task().source(*dims[0]), trace.task().source(*dims[1])};
  const size_t rank = largest_shape(trace.values(*tensor)).size();
  const std::string last = std::to_string(rank - 1);
  const std::string before = std::to_string(rank - 2);
  return given == std::set<std::string_view>{"-1", "-2"} || given == std::set<std::string_view>{before, last} ? tensor
                                                                                                              : nullptr;
}

// The pair of tensors in `torch.cat((a, b), ...)` or `torch.einsum("...", (a, b))`, or null.
const Node* paired_tensors(const Node& formula, const Node* call) {
  if (call == nullptr || (formula.text() != "cat" && formula.text() != "einsum")) return nullptr;
  const std::vector<const Node*> given = call->children(Field::args);
  const size_t place = formula.text() == "cat" ? 0 : 1;
  return place < given.size() && given[place]->children(Field::elts).size() == 2 ? given[place] : nullptr;
}

// Whether the function has a parameter for each of the call's arguments, after one for its layer or its tensor.
bool takes(const Node& function, const Node& call, bool has_subject) {
  const auto is_parameter = [&](const Node* keyword) {
    return std::ranges::count(syntax::parameters(function), keyword->text(), &Node::text) > 0;
  };
  return call.children(Field::args).size() + (has_subject ? 1 : 0) <= function.children(Field::args).size() &&
         std::ranges::all_of(call.children(Field::keywords), is_parameter);
}

bool any_varies(const Observed& values) { return std::ranges::any_of(values, &Value::varies); }

}  // namespace

bool Lifter::Callee::is_chosen() const {
  if (call == nullptr || layer != nullptr || receiver != nullptr) return false;
  const Node& function = *call->child(Field::func);
  const Node* root = syntax::root_name(function);
  return root == nullptr || syntax::scope_of(root->text(), *root) != nullptr || function.is(Kind::subscript);
}

std::optional<Lifter::Callee> Lifter::callee_of(const Node& node) const {
  if (const std::string name = operator_name(node); !name.empty()) return Callee{name};
  if (const std::string field = field_of(trace_, node); !field.empty()) {
    std::optional<Callee> callee = callee_of(*node.child(Field::value));
    if (callee) callee->name += "_" + field;
    return callee;
  }
  if (!node.is(Kind::call)) return std::nullopt;
  const Node& function = *node.child(Field::func);
  const Observed values = trace_.values(function);
  if (!agree(values)) return std::nullopt;
  Callee callee = {values.front()->text, &node};
  if (values.front()->kind == ValueKind::Method && function.is(Kind::attribute))
    callee.receiver = function.child(Field::value);
  if (values.front()->kind == ValueKind::Layer) callee.layer = &function;
  const bool is_known =
      callee.receiver != nullptr || callee.layer != nullptr || values.front()->kind == ValueKind::Function;
  return is_known ? std::optional(callee) : std::nullopt;
}

const Node* Lifter::formula_of(const Callee& callee) const {
  const Node* method = callee.receiver != nullptr ? table_.formula("tensor_" + callee.name) : nullptr;
  return method != nullptr ? method : table_.formula(callee.name);
}

bool Lifter::is_operation(const Node& node, bool is_operand) const {
  if (!trace_.work(node).empty()) return true;
  if (trace_.is_left(node) || !host_operands(trace_, node).empty()) return false;
  const std::optional<Callee> callee = callee_of(node);
  const Node* formula = callee ? formula_of(*callee) : nullptr;
  const Observed results = trace_.values(node);
  if (callee && !field_of(trace_, node).empty())
    return formula != nullptr || table_.function_expansion(callee->name) != nullptr;
  if (formula == nullptr || !all_are(results, ValueKind::Tensor)) return false;
  if (callee->layer != nullptr && callee->layer->is(Kind::attribute, "forward")) return false;
  if (!any_varies(results)) {  // Arithmetic on weights saves a launch if the kernel that needs it does it.
    const bool is_cheap =
        (callee->call == nullptr && callee->name != "matmul") || callee->name == "cos" || callee->name == "sin";
    return is_operand && is_cheap;
  }
  // Autograd differentiates these itself, with views.
  const bool only_moves =
      formula->text() == "cat" || formula->text() == "repeat_interleave" || callee->name == "detach";
  if (only_moves && trace_.has_backward()) return false;
  if (formula->text() == "cat") {
    const Node* pair = paired_tensors(*formula, callee->call);
    return pair != nullptr && std::ranges::count(pair->children(), Kind::starred, &Node::kind) == 0;
  }
  if (formula->text() == "repeat_interleave") return true;
  // What is left moves no data, or only casts. It matters if it stands between operations.
  const Node* input = callee->receiver != nullptr ? callee->receiver
                      : callee->call != nullptr   ? node.child(Field::args)
                                                  : nullptr;
  if (input == nullptr || (!has_statements_ && callee->receiver == nullptr)) return false;
  const Observed inputs = trace_.values(*input);
  const bool is_cast = all_are(inputs, ValueKind::Tensor) && inputs.front()->text != results.front()->text;
  return is_cast || (input->is(Kind::name) ? variables.contains(input->text()) : is_operation(*input, false));
}

std::string Lifter::key_of(const Node& node) const {
  if (!is_repeatable(node)) return fmt::format("{}", fmt::ptr(&node));
  std::string key(trace_.task().source(node));
  for (const Node& part : node.walk()) {
    if (part.is(Kind::name) && versions_.contains(part.text())) key += fmt::format(" {}", versions_.at(part.text()));
  }
  return key;
}

HostValue Lifter::argument(const Node& node, Operation& user) {
  const Observed values = trace_.values(node);
  if (is_literal(node) && (values.empty() || (agree(values) && !values.front()->text.empty()))) {
    return literal_value(graph, !values.empty()         ? values.front()->text
                                : node.is(Kind::string) ? syntax::quote(node.text())
                                                        : node.text());
  }
  if (values.empty() || node.is(Kind::starred)) throw Unwritable(fmt::format("`{}` with these arguments", user.name));
  HostValue value = {.observed = values, .name = name_of(trace_, node)};
  const auto [known, is_new] = arguments_.try_emplace(key_of(node), graph.arguments.size());
  if (is_new) graph.arguments.push_back({&node, new_variable(value.name)});
  value.code = graph.arguments[known->second].variable;
  user.arguments.push_back(known->second);
  if (values.front()->kind == ValueKind::Layer) {
    const std::string usual = layer_name(values.front()->text);
    if (node.is(Kind::subscript) || value.name.empty() || node.text() == "forward") value.name = usual;
    *value.code.variable() = {usual, value.name};
    const auto uncertain = uncertain_parameters(trace_, node);
    value.is_certain = uncertain.has_value();
    value.uncertain_parameters = uncertain.value_or(std::vector<std::string>{});
    if (!uncertain) user.checks.push_back(call("isinstance", {value.code, atom("nn." + values.front()->text)}));
  }
  return value;
}

Operand Lifter::operand(const Node& node, Operation& user) {
  std::optional<size_t> source;
  if (node.is(Kind::name) && variables.contains(node.text())) {
    source = reads[&node] = variables.at(node.text());
  } else if (is_operation(node, true)) {
    source = lift(node);
  } else if (const Node* tensor = user.name == "matmul" ? transposed_operand(trace_, node) : nullptr) {
    TermPtr swapped = with_last_axes_swapped(Evaluation(trace_, table_, graph, user).term(operand(*tensor, user)));
    swapped->fixes_rank = node.is(Kind::call) && node.child(Field::args)->is(Kind::integer);
    return swapped;
  } else {
    scan(node);
  }
  if (!source) return argument(node, user);
  user.inputs.push_back(*source);
  return graph.operations[*source].result;
}

Operands Lifter::operands(const Node& node, const Callee& callee, Operation& operation) {
  static const std::map<std::string, std::string> synonyms = {{"axis", "dim"}, {"keepdims", "keepdim"}};
  Operands operands;
  if (callee.receiver != nullptr) operands.positional.push_back(operand(*callee.receiver, operation));
  std::vector<const Node*> arguments = callee.call != nullptr ? callee.call->children(Field::args) : node.children();
  if (const Node* pair = paired_tensors(*formula_of(callee), callee.call)) {
    const std::vector<const Node*> parts = pair->children();
    arguments.insert(arguments.erase(std::ranges::find(arguments, pair)), parts.begin(), parts.end());
  }
  for (const Node* given : arguments) operands.positional.push_back(operand(*given, operation));
  for (const Node* keyword :
       callee.call != nullptr ? callee.call->children(Field::keywords) : std::vector<const Node*>{}) {
    const std::string& name = keyword->text();
    operands.keywords.emplace(synonyms.contains(name) ? synonyms.at(name) : name,
                              operand(*keyword->child(Field::value), operation));
  }
  return operands;
}

void Lifter::evaluate(const Node& formula, const Callee& callee, const Operands& operands, Operation& operation) {
  std::optional<HostValue> layer;
  if (callee.layer != nullptr) layer = argument(*callee.layer, operation);
  if (callee.is_chosen()) {
    const Expr name = argument(*callee.call->child(Field::func), operation).code.member(".__name__");
    operation.checks.push_back(equal(name, atom(syntax::quote(callee.name))));
  }
  Evaluation evaluation(trace_, table_, graph, operation);
  operation.result = evaluation.pointwise("", {evaluation.apply(formula, operands, layer ? &*layer : nullptr)});
  if (!all_are(operation.observed, ValueKind::Tensor) ||
      operation.result->shape.size() != largest_shape(operation.observed).size()) {
    throw Unwritable(fmt::format("`{}` of tensors of these shapes", operation.name));
  }
}

const Node* Lifter::expansion_of(const Callee& callee) const {
  if (callee.call == nullptr) return nullptr;
  const Node* input = callee.call->child(Field::args);
  const bool is_packed = input != nullptr && all_are(trace_.values(*input), ValueKind::Sequence);
  const auto fits = [&](const Node* function) {
    return function != nullptr && !trace_.latitude.shunned.contains(function->text()) &&
           takes(*function, *callee.call, callee.layer != nullptr || callee.receiver != nullptr);
  };
  for (const std::string& name : {callee.name, callee.name + "_in_general"}) {
    const Node* function = callee.layer != nullptr ? table_.layer_expansion((is_packed ? "packed_" : "") + name)
                                                   : table_.function_expansion(name);
    if (fits(function)) return function;
  }
  return nullptr;
}

bool Lifter::expand(const Node& node, const Callee& callee) {
  const Node* function = expansion_of(callee);
  if (function == nullptr) return false;
  // One in a round, so that a task that then fails shows which to shun.
  if (trace_.latitude.is_partial && !edits_.expansion.empty() && edits_.expansion != function->text()) return true;
  const Node* enclosing = callee.call->enclosing(Kind::function_def);
  if (enclosing != nullptr && enclosing->text() == function->text() && enclosing->parent()->is(Kind::module))
    return false;
  const std::string called = layer_text(edits_, *callee.call->child(Field::func));
  std::string check = callee.is_chosen() ? fmt::format(R"({}.__name__ == "{}")", called, callee.name) : "";
  if (callee.layer != nullptr && !uncertain_parameters(trace_, *callee.layer))
    check = fmt::format("isinstance({}, nn.{})", called, callee.name);
  if (!check.empty() && !edits_.assert_before(node, check)) return false;
  std::vector<std::string> arguments;
  if (callee.layer != nullptr || callee.receiver != nullptr)
    arguments.push_back(callee.layer != nullptr ? called : edits_.text(*callee.receiver));
  for (const Node* given : callee.call->children()) {
    if (given->field != Field::func) arguments.push_back(edits_.text(*given));
  }
  edits_.add_function(table_.expansions(), *function);
  edits_.expansion = function->text();
  edits_.replace(node.span, fmt::format("{}({})", function->text(), join(arguments, ", ")));
  return true;
}

std::optional<size_t> Lifter::lift(const Node& node) {
  const std::string work = trace_.work(field_of(trace_, node).empty() ? node : *node.child(Field::value));
  const std::optional<Callee> callee = callee_of(node);
  const Node* formula = callee ? formula_of(*callee) : nullptr;
  Operation operation = {.name = formula != nullptr ? replace_all(formula->text(), "einops_", "") : "",
                         .role = work.empty() ? Operation::Role::Optional : Operation::Role::Computes,
                         .node = &node,
                         .observed = trace_.values(node),
                         .variable = new_variable(""),
                         .statement = statement_};
  if (!work.empty() && callee && (formula != nullptr || expansion_of(*callee) != nullptr) &&
      !host_operands(trace_, callee->call != nullptr ? *callee->call : node).empty()) {
    if (edits_.empty()) move_to_device(edits_, callee->call != nullptr ? *callee->call : node);
    return std::nullopt;
  }
  const auto is_tracked = [](const Value* result) { return result->needs_gradient && !result->is_parameter; };
  if (!work.empty() && !trace_.has_backward() && std::ranges::any_of(operation.observed, is_tracked) && edits_.empty())
    throw UnwritableWork(Unwritable("a `forward` that takes gradients itself"), node);
  try {
    if (!work.empty() && trace_.ran_in_constructor(node)) throw Unwritable("code that the constructor runs too");
    if (!callee && node.is(Kind::call) && all_are(trace_.values(*node.child(Field::func)), ValueKind::Module)) {
      throw Unwritable(fmt::format("`{}` in a module that has hooks, or is a library's", work));
    }
    if (formula == nullptr) throw Unwritable(fmt::format("`{}`", callee ? callee->name : work));
    evaluate(*formula, *callee, operands(node, *callee, operation), operation);
    if (!work.empty() && operation.role != Operation::Role::Computes) throw Unwritable(fmt::format("`{}`", work));
  } catch (const UnwritableWork&) {
    throw;
  } catch (const Unwritable& error) {
    if (!work.empty() && !(callee && expand(node, *callee)) && edits_.empty()) throw UnwritableWork(error, node);
    for (const size_t input : operation.inputs) graph.operations[input].is_required = true;
    return std::nullopt;
  } catch (const Disagreement& disagreement) {
    const auto source_of = [&](const Variable* variable) {
      const auto found = std::ranges::find(graph.arguments, variable,
                                           [](const Argument& argument) { return argument.variable.variable(); });
      return edits_.operand_text(*found->node);
    };
    for (const size_t input : operation.inputs) graph.operations[input].is_required = true;
    if (edits_.empty() && operation.name != "cat") edits_.split(node, {text_of(disagreement.condition, source_of)});
    return std::nullopt;
  }
  if (callee->layer != nullptr && callee->layer->is(Kind::attribute, "forward"))
    renamed[callee->layer] = layer_text(edits_, *callee->layer);
  operation.result->operation = graph.operations.size();
  graph.operations.push_back(std::move(operation));
  return graph.operations.size() - 1;
}

// A variable of the task that an operation reads, and that still holds that tensor.
const Node* Lifter::unchanged_tensor(size_t operation, const std::string& dtype) const {
  for (const size_t index : graph.operations[operation].arguments) {
    const Node& node = *graph.arguments[index].node;
    const Value& value = *trace_.values(node).front();
    const auto current = arguments_.find(key_of(node));
    if (node.is(Kind::name) && value.varies && value.text == dtype && current != arguments_.end() &&
        current->second == index)
      return &node;
  }
  for (const size_t input : graph.operations[operation].inputs) {
    if (const Node* found = unchanged_tensor(input, dtype)) return found;
  }
  return nullptr;
}

void Lifter::scan_name(const Node& name) {
  const auto found = variables.find(name.text());
  if (found == variables.end() || name.stores) return;
  Operation& operation = graph.operations[found->second];
  const bool needs_no_values =
      name.parent()->is(Kind::attribute, "dtype") || name.parent()->is(Kind::attribute, "device");
  if (const Node* other =
          needs_no_values ? unchanged_tensor(found->second, operation.observed.front()->text) : nullptr) {
    renamed[&name] = other->text();
  } else {
    operation.is_required = true;
  }
}

void Lifter::scan(const Node& node) {
  if (node.is(Kind::name)) return scan_name(node);
  if (is_operation(node, false)) {
    if (const auto operation = lift(node)) graph.operations[*operation].is_required = true;
    return;
  }
  for (const Node* child : node.children()) {
    if (!is_lazy(*child, node)) {
      scan(*child);
      continue;
    }
    for (const Node& part : child->walk()) {
      if (part.is(Kind::name) && variables.contains(part.text()))
        graph.operations[variables.at(part.text())].is_required = true;
    }
    if (trace_.has_work_within(*child)) lazy.push_back(child);
  }
}

void Lifter::add_statement(const Node& statement) {
  if (!trace_.work(statement).empty()) throw Unwritable(fmt::format("`{}`", trace_.work(statement)), statement);
  const std::vector<const Node*> targets = statement.children(Field::targets);
  const Node* value = statement.child(Field::value);
  std::optional<size_t> result;
  if (statement.is(Kind::assign) && targets.size() == 1 && targets[0]->is(Kind::name) && is_operation(*value, false)) {
    result = lift(*value);
  } else {
    for (const Node* child : statement.children()) scan(*child);
  }
  for (const Node& node : statement.walk()) {
    if (!node.is(Kind::name) || !node.stores || is_lazy(node, statement)) continue;
    variables.erase(node.text());
    ++versions_[node.text()];
  }
  if (result) {
    Operation& operation = graph.operations[*result];
    variables[operation.target = targets[0]->text()] = *result;
    operation.variable.variable()->wish = operation.result->name = plain_name(operation.target);
  }
  ++statement_;
}

}  // namespace kettlecorn::writer
