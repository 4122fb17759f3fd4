#include "mine/weights.hpp"

#include <algorithm>

#include "mine/roles.hpp"
#include "util/text.hpp"

namespace kettlecorn::mine {
namespace {

bool reads_checkpoint(const Repository& repository, const Unit& unit, const Node& expression) {
  if (expression.is(Kind::subscript)) return reads_checkpoint(repository, unit, *expression.child(Field::value));
  const std::string_view name = callee_name(expression);
  return name == "load_url" || name == "load_state_dict_from_url" ||
         (name == "load" && repository.resolve(unit, *expression.child(Field::func)).path == "torch.load");
}

// The statement `net.load_state_dict(...)` that is given this expression or an item of it, or null.
const Node* loading_statement(const Node& expression) {
  const Node& parent = *expression.parent();
  if (parent.is(Kind::subscript) && expression.field == Field::value) return loading_statement(parent);
  const bool loads = callee_name(parent) == "load_state_dict" && expression.field == Field::args;
  return loads && parent.parent()->is(Kind::expr_stmt) ? parent.parent() : nullptr;
}

// An assignment and the statements that load its variable into a module; none if anything else uses the variable.
std::vector<const Node*> statements_through(const Node& assignment, const Node& function) {
  const std::vector<const Node*> targets = assignment.children(Field::targets);
  const std::string& name = targets.front()->text();
  if (targets.size() > 1 || !targets.front()->is(Kind::name) || syntax::scope_of(name, assignment) != &function)
    return {};
  std::vector<const Node*> statements = {&assignment};
  for (const Node& node : function.walk()) {
    if (!node.is(Kind::name, name) || &node == targets.front()) continue;
    statements.push_back(loading_statement(node));
    if (statements.back() == nullptr) return {};
  }
  return statements;
}

bool loads_weights(const Node& function) {
  return std::ranges::any_of(function.walk(), [](const Node& node) { return callee_name(node) == "load_state_dict"; });
}

// `self.mean = saved["mean"]` or `self.mean = torch.load(path)`, which is data that the class computes with.
bool keeps_a_part(const Node& reading, const Node& function) {
  const Node* variable = reading.parent()->is(Kind::assign) ? reading.parent()->child(Field::targets) : nullptr;
  if (variable == nullptr || !variable->is(Kind::name)) return true;
  return std::ranges::any_of(function.walk(), [&](const Node& node) {
    const Node* assignment =
        node.is(Kind::name, variable->text()) && !node.stores ? node.enclosing(Kind::assign) : nullptr;
    return assignment != nullptr && assignment->child(Field::targets)->is(Kind::attribute);
  });
}

// A checkpoint with no weights, but with the parts that are taken from its variable, as in `saved["state_dict"]`.
std::string empty_checkpoint(const Node& reading, const Node& function) {
  const Node* variable = reading.parent()->is(Kind::assign) ? reading.parent()->child(Field::targets) : nullptr;
  NameSet parts;
  for (const Node& node : function.walk()) {
    if (variable == nullptr || !node.is(Kind::subscript) || node.stores ||
        !node.child(Field::value)->is(Kind::name, variable->text()))
      continue;
    const Node& key = *node.child(Field::slice);
    const bool holds_weights =
        contains(key.text(), "state") || contains(key.text(), "model") || contains(key.text(), "net");
    if (key.is(Kind::string) && holds_weights) parts.insert(syntax::quote(key.text()) + ": {}");
  }
  return "{" + join({parts.begin(), parts.end()}, ", ") + "}";
}

// Where a variable decides whether to download, or a detector downloads its backbone unless it is told not to.
void ask_torchvision_for_none(const Repository& repository, const Unit& unit, const Node& call, syntax::Edits& edits) {
  const std::string model = repository.resolve(unit, *call.child(Field::func)).path;
  if (!model.starts_with("torchvision.models.") ||
      std::islower(static_cast<unsigned char>(callee_name(call).front())) == 0)
    return;
  const Node* pretrained = syntax::keyword_argument(call, "pretrained");
  if (pretrained == nullptr && call.child(Field::args) != nullptr &&
      contains(call.child(Field::args)->text(), "pretrain"))
    pretrained = call.child(Field::args);
  if (pretrained != nullptr && !pretrained->is(Kind::boolean)) edits.replace(pretrained->span, "False");
  const bool has_backbone = contains(model, ".detection.") || contains(model, ".segmentation.");
  if (has_backbone && pretrained != nullptr && !contains(unit.tree.source(call), "_backbone"))
    edits.insert(pretrained->span.end, ", weights_backbone=None");
}

// `torch.Tensor(x)` is left uninitialised if x is a size, and else copies x.
bool is_uninitialised(const Repository& repository, const Unit& unit, const Node& tensor) {
  if (!tensor.is(Kind::call)) return false;
  const std::string maker = repository.resolve(unit, *tensor.child(Field::func)).path;
  const std::vector<const Node*> sizes = tensor.children(Field::args);
  if (maker != "torch.Tensor" && maker != "torch.FloatTensor") return maker == "torch.empty";
  if (sizes.size() != 1) return sizes.size() > 1;
  return sizes.front()->is(Kind::integer) ||
         (is_width(role_of(sizes.front()->text())) && !sizes.front()->text().ends_with("sizes"));
}

}  // namespace

void ask_for_no_weights(const Repository& repository, const Unit& unit, const Node& call, syntax::Edits& edits) {
  const Node* pretrained = syntax::keyword_argument(call, "pretrained");
  const Node* weights = syntax::keyword_argument(call, "weights");
  if (pretrained != nullptr && pretrained->is(Kind::boolean, "True")) edits.replace(pretrained->span, "False");
  if (!repository.resolve(unit, *call.child(Field::func)).path.starts_with("torchvision.models.")) return;
  if (weights != nullptr && !weights->is(Kind::none)) edits.replace(weights->span, "None");
  if (const Node* first = call.child(Field::args); first != nullptr && first->is(Kind::boolean, "True")) {
    edits.replace(first->span, "False");
  }
}

void skip_loading_weights(const Repository& repository, const Unit& unit, const Node& function, syntax::Edits& edits) {
  std::set<const Node*> skipped;
  bool has_empty_checkpoint = false;
  for (const Node& node : function.walk()) {
    if (node.is(Kind::call) && node.enclosing(Kind::function_def) == &function)
      ask_torchvision_for_none(repository, unit, node, edits);
    if (!reads_checkpoint(repository, unit, node) || node.enclosing(Kind::function_def) != &function) continue;
    if (node.field == Field::value && node.parent()->is(Kind::subscript)) continue;
    std::vector<const Node*> statements;
    if (const Node* direct = loading_statement(node)) statements = {direct};
    if (node.parent()->is(Kind::assign)) statements = statements_through(*node.parent(), function);
    for (const Node* statement : statements) edits.replace(statement->span, "pass");
    if (statements.empty() && loads_weights(function) && !keeps_a_part(node, function)) {
      edits.replace(node.span, empty_checkpoint(node, function));
      has_empty_checkpoint = true;
    }
    if (!statements.empty()) skipped.insert(statements.begin(), statements.end());
  }
  for (const Node& node : function.walk()) {
    const bool loads = callee_name(node) == "load_state_dict" && node.parent()->is(Kind::expr_stmt);
    if (loads && has_empty_checkpoint && !skipped.contains(node.parent())) edits.replace(node.parent()->span, "pass");
  }
}

void initialise_parameter(const Repository& repository, const Unit& unit, const Node& node, syntax::Edits& edits) {
  const Node* tensor = callee_name(node) == "Parameter" ? node.child(Field::args) : nullptr;
  if (tensor == nullptr || !is_uninitialised(repository, unit, *tensor)) return;
  // Its name only suggests a size, so data must fail and not be overwritten.
  const std::vector<const Node*> sizes = tensor->children(Field::args);
  if (callee_name(*tensor) != "empty" && sizes.size() == 1 && !sizes.front()->is(Kind::integer)) {
    edits.insert(sizes.front()->span.begin, "int(");
    edits.insert(tensor->span.end, ")");
  }
  edits.insert(tensor->span.end, ".uniform_(-0.1, 0.1)");
}

}  // namespace kettlecorn::mine
