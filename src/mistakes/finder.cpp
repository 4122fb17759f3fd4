#include "mistakes/finder.hpp"

#include <algorithm>

#include "syntax/scopes.hpp"
#include "util/text.hpp"

namespace kettlecorn::mistakes {
namespace {

Nodes matching(const Nodes& functions, Kind kind, std::string_view text) {
  Nodes found;
  for (const Node* function : functions) {
    for (const Node& node : function->walk()) {
      if (node.is(kind) && (text.empty() || node.text() == text)) found.push_back(&node);
    }
  }
  return found;
}

bool is_operation(const Node& node) {
  return node.is(Kind::bin_op) || node.is(Kind::compare) || node.is(Kind::unary_op);
}

// Follows names back to their values. A value from a helper function counts as a position if it is compared.
void classify(const Node& expression, bool& has_position, bool& has_load) {
  for (const Node& node : expression.walk()) {
    const std::string function = callee(node);
    has_position |= function == "tl.arange" || function == "tl.program_id";
    has_load |= function == "tl.load" || function == "tl.zeros" || function == "tl.full";
    const Node* assignment = node.is(Kind::name) ? assignment_of(node) : nullptr;
    if (assignment == nullptr || has_load) continue;
    if (assignment->child(Field::targets)->is(Kind::tuple) &&
        !callee(*assignment->child(Field::value)).starts_with("tl.")) {
      const bool is_accumulator = node.text().ends_with("acc");
      (is_accumulator ? has_load : has_position) = true;
    } else {
      classify(*assignment->child(Field::value), has_position, has_load);
    }
  }
}

}  // namespace

Finder::Finder(const Pair& pair, const MistakeKind& kind) : pair(pair), kind_(kind) {
  const Node& root = pair.candidate.root();
  for (const Node* statement : pair.candidate.statements()) {
    const Node* decorator = statement->child(Field::decorator_list);
    if (decorator != nullptr && syntax::dotted_name(*decorator) == "triton.jit") kernels_.push_back(statement);
  }
  for (const Node& node : root.walk()) {
    if (!node.is(Kind::call) || !node.child(Field::func)->is(Kind::subscript)) continue;
    const Node* kernel =
        syntax::find_definition(root, syntax::dotted_name(*node.child(Field::func)->child(Field::value)));
    if (std::ranges::count(kernels_, kernel) == 0 || node.enclosing(Kind::function_def) == nullptr) continue;
    launches_.emplace_back(&node, kernel);
    if (std::ranges::count(launchers_, &function_of(node)) == 0) launchers_.push_back(&function_of(node));
  }
}

Nodes Finder::in_kernels(Kind kind, std::string_view text) const { return matching(kernels_, kind, text); }

Nodes Finder::in_launchers(Kind kind, std::string_view text) const { return matching(launchers_, kind, text); }

Nodes Finder::kernel_calls(std::initializer_list<std::string_view> functions) const {
  Nodes calls = in_kernels(Kind::call);
  std::erase_if(calls, [&](const Node* call) { return std::ranges::count(functions, callee(*call)) == 0; });
  return calls;
}

Nodes Finder::launcher_calls(std::string_view function) const {
  Nodes calls = in_launchers(Kind::call);
  std::erase_if(calls, [&](const Node* call) { return callee(*call) != function; });
  return calls;
}

std::string Finder::quoted(const Node& node) const { return "`" + one_line(text(node)) + "`"; }

std::string Finder::operand_text(const Node& node) const {
  return is_operation(node) ? "(" + text(node) + ")" : text(node);
}

Change Finder::replacing(const Node& node, const std::string& operation) const {
  const std::string& source = pair.candidate.source();
  const bool has_brackets = source[node.span.begin - 1] == '(' && source[node.span.end] == ')';
  const bool is_operand = is_operation(*node.parent()) || node.parent()->is(Kind::attribute);
  return {node.span, is_operand && !has_brackets ? "(" + operation + ")" : operation};
}

Change Finder::without_argument(const Node& argument) const {
  const auto comma = static_cast<uint32_t>(pair.candidate.source().rfind(',', argument.span.begin));
  return {{comma, argument.span.end}, ""};
}

Change Finder::without_statement(const Node& statement) const {
  const auto start = static_cast<uint32_t>(pair.candidate.source().rfind('\n', statement.span.begin) + 1);
  return {{start, statement.span.end + 1}, ""};
}

Change Finder::importing_torch() const {
  const Nodes statements = pair.candidate.statements();
  const auto binds = [](const char* name) {
    return [name](const Node* statement) { return syntax::bound_names(*statement).contains(name); };
  };
  const auto triton = std::ranges::find_if(statements, binds("triton"));
  const uint32_t start = triton == statements.end() ? 0 : (*triton)->span.begin;
  return {{start, start}, std::ranges::any_of(statements, binds("torch")) ? "" : "import torch\n"};
}

void Finder::add(std::vector<Change> changes, std::string diagnosis) {
  found.push_back({&kind_, std::move(changes), std::move(diagnosis)});
}

const Node& Finder::function_of(const Node& node) {
  const Node* function = node.is(Kind::function_def) ? &node : node.enclosing(Kind::function_def);
  return *function;
}

std::string callee(const Node& node) {
  return node.is(Kind::call) ? syntax::dotted_name(*node.child(Field::func)) : "";
}

const Node& left(const Node& operation) { return *operation.child(Field::left); }

const Node& right(const Node& operation) {
  return *operation.child(operation.is(Kind::compare) ? Field::comparators : Field::right);
}

const Node* argument(const Node& call, size_t position) {
  const Nodes all = call.children(Field::args);
  return position < all.size() ? all[position] : nullptr;
}

const Node* assignment_of(const Node& name) {
  const Node* last = nullptr;
  for (const Node& node : Finder::function_of(name).walk()) {
    const Node* assignment = node.stores && node.is(Kind::name, name.text()) ? node.enclosing(Kind::assign) : nullptr;
    if (assignment != nullptr && assignment->span.end <= name.span.begin) last = assignment;
  }
  return last;
}

const Node& value_of(const Node& node) {
  const Node* assignment = node.is(Kind::name) ? assignment_of(node) : nullptr;
  const bool is_whole = assignment != nullptr && assignment->child(Field::targets)->is(Kind::name);
  const Node* value = is_whole ? assignment->child(Field::value) : &node;
  return *value;
}

std::string target_of(const Node& value) {
  const Node* target = value.field == Field::value ? value.parent()->child(Field::targets) : nullptr;
  return target != nullptr && target->is(Kind::name) ? target->text() : "";
}

bool is_index(const Node& node) {
  bool has_position = false;
  bool has_load = false;
  classify(node, has_position, has_load);
  return has_position && !has_load;
}

bool is_block_size(const Node& node) { return node.is(Kind::name) && node.text().starts_with("BLOCK"); }

Nodes readers_of(const Node& name) {
  Nodes readers = matching({&Finder::function_of(name)}, Kind::name, name.text());
  std::erase_if(readers,
                [&](const Node* other) { return other->stores || assignment_of(*other) != assignment_of(name); });
  return readers;
}

const Node* bound_of(const Node& index) {
  if (!index.is(Kind::name)) return nullptr;
  for (const Node* comparison : matching({&Finder::function_of(index)}, Kind::compare, "<")) {
    if (left(*comparison).is(Kind::name, index.text()) && right(*comparison).is(Kind::name)) return &right(*comparison);
  }
  return nullptr;
}

std::string tensor_of(const Node& address) {
  const Node& value = value_of(address);
  if (value.is(Kind::bin_op)) return tensor_of(left(value));
  return value.is(Kind::name) ? value.text().substr(0, value.text().rfind("_ptr")) : "";
}

}  // namespace kettlecorn::mistakes
