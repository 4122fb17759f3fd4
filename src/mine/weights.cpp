#include "mine/weights.hpp"

#include <algorithm>

#include "mine/roles.hpp"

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
  for (const Node& node : function.walk()) {
    if (!reads_checkpoint(repository, unit, node) || node.enclosing(Kind::function_def) != &function) continue;
    std::vector<const Node*> statements;
    if (const Node* direct = loading_statement(node)) statements = {direct};
    if (node.parent()->is(Kind::assign)) statements = statements_through(*node.parent(), function);
    for (const Node* statement : statements) edits.replace(statement->span, "pass");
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
