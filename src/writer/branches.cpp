// Code that never ran has no kernels. Left as it is, it would be a fallback on PyTorch, so it becomes an assertion,
// unless another input, a later call or another device could reach it.
#include <algorithm>

#include "util/text.hpp"
#include "writer/devices.hpp"
#include "writer/source_edits.hpp"

namespace kettlecorn::writer {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::Node;
using Block = std::vector<const Node*>;

// The calls of a branch that ran show whether they are work. Those of one that did not may be.
bool may_compute(const Block& block) {
  return std::ranges::any_of(block, [](const Node* statement) {
    return !statement->is(Kind::raise_stmt) && std::ranges::any_of(statement->walk(), [](const Node& node) {
      return node.is(Kind::call) || node.is(Kind::bin_op) || node.is(Kind::aug_assign);
    });
  });
}

bool ran(const Trace& trace, const Block& block) {
  return std::ranges::any_of(block, [&](const Node* statement) { return trace.ran(*statement); });
}

Block statements_after(const Node& statement) {
  Block block = statement.parent()->children(statement.field);
  block.erase(block.begin(), std::ranges::find(block, &statement) + 1);
  return block;
}

bool runs_softmax(const Trace& trace, const Node& statement) {
  return std::ranges::any_of(statement.walk(), [&](const Node& node) { return trace.work(node) == "_softmax"; });
}

// A mask under an `if` would keep attention from being one kernel.
bool interrupts_attention(const Trace& trace, const Node& statement) {
  const Block later = statements_after(statement);
  const auto assigns_itself = [&](const Node* inner) {
    const Node* target = inner->child(Field::targets);
    return target != nullptr && trace.has_work_within(*inner) && std::ranges::any_of(later, [&](const Node* next) {
             return runs_softmax(trace, *next) && syntax::free_names(*next).contains(target->text());
           });
  };
  return std::ranges::any_of(statement.children(Field::body), assigns_itself);
}

// Whether it reads only the model's settings, and which arguments were given.
bool is_setting(const Trace& trace, const Node& test) {
  if (test.is(Kind::compare) && test.text().starts_with("is")) return true;
  if (test.is(Kind::call)) return test.child(Field::func)->is(Kind::name, "isinstance");
  if (test.is(Kind::name) || test.is(Kind::attribute))
    return syntax::dotted_name(test).starts_with("self.") && all_are(trace.values(test), ValueKind::Plain);
  return std::ranges::all_of(test.children(), [&](const Node* part) { return is_setting(trace, *part); });
}

// `self.count += 1`, `self.cache[key] = x` or `self.history.append(x)`.
bool is_changed(const Node& attribute) {
  static const syntax::NameSet changes = {"add", "append", "clear", "extend", "insert", "pop", "remove", "update"};
  const Node& user = *attribute.parent();
  return attribute.stores || (user.is(Kind::subscript) && user.stores && attribute.field == Field::value) ||
         (user.is(Kind::attribute) && user.parent()->parent()->is(Kind::expr_stmt) && changes.contains(user.text()));
}

// Whether it reads an attribute that a call of the model changes.
bool reads_state(const Trace& trace, const Node& test) {
  syntax::NameSet assigned;
  for (const Node& node : trace.task().root().walk()) {
    if (!node.is(Kind::attribute) || !is_changed(node)) continue;
    const Node& statement = statement_of(node);
    if (trace.ran(statement) && node.enclosing(Kind::function_def) != nullptr && !trace.ran_in_constructor(statement))
      assigned.insert(node.text());
    if (node.stores && !trace.values(statement).empty()) assigned.insert(node.text());
  }
  return std::ranges::any_of(
      test.walk(), [&](const Node& node) { return node.is(Kind::attribute) && assigned.contains(node.text()); });
}

bool may_prune(const Trace& trace, const Node& test, const Node& function) {
  if (trace.latitude.expanded.contains(function.text())) return true;
  return !trace.latitude.is_partial && !asks_for_device(trace, test) && !reads_state(trace, test) &&
         (!trace.reads_values() || is_setting(trace, test));
}

struct Pruning {
  bool keeps_body = false;
  bool drops_rest = false;  // the statements after it
};

std::optional<Pruning> pruning_of(const Trace& trace, const Node& statement) {
  const Observed outcomes = trace.values(*statement.child(Field::test));
  const Node* function = statement.enclosing(Kind::function_def);
  if (outcomes.empty() || trace.ran_in_constructor(*statement.child(Field::test)) || function == nullptr) return {};
  if (!may_prune(trace, *statement.child(Field::test), *function)) return {};
  // A helper such as `default(value, fallback)` never sees a tensor's values.
  if (function->text() != "forward" && !trace.has_work_within(*function)) return {};
  const Block body = statement.children(Field::body);
  const Block otherwise = statement.children(Field::orelse);
  if (!ran(trace, body)) return may_compute(body) ? std::optional(Pruning{}) : std::nullopt;
  if (ran(trace, otherwise)) return {};
  const Block later = statements_after(statement);
  const bool returns = otherwise.empty() && body.back()->is(Kind::return_stmt);
  if (returns && !ran(trace, later) && may_compute(later)) return Pruning{true, true};
  const bool is_always_true =
      std::ranges::all_of(outcomes, [](const Value* outcome) { return outcome->text == "True"; });
  if (may_compute(otherwise) || (is_always_true && interrupts_attention(trace, statement))) return Pruning{true};
  return {};
}

std::string negated(const SourceEdits& edits, const Node& test) {
  static const std::map<std::string, std::string> opposites = {
      {"is", "is not"}, {"is not", "is"}, {"==", "!="}, {"!=", "=="}};
  if (test.is(Kind::unary_op, "not")) return edits.text(*test.child(Field::operand));
  if (!test.is(Kind::compare) || !opposites.contains(test.text())) return "not " + edits.operand_text(test);
  return edits.operand_text(*test.child(Field::left)) + " " + opposites.at(test.text()) + " " +
         edits.operand_text(*test.child(Field::comparators));
}

}  // namespace

void prune_branches(SourceEdits& edits, const Node& statement) {
  const syntax::Tree& task = edits.trace.task();
  const std::optional<Pruning> pruning = pruning_of(edits.trace, statement);
  const bool is_elif = task.source(statement).starts_with("elif");
  // One link of a chain is changed in a round.
  if (!pruning || (is_elif && pruning_of(edits.trace, *statement.parent()))) return;
  const Node& test = *statement.child(Field::test);
  std::string condition = pruning->keeps_body ? edits.text(test) : negated(edits, test);
  if (contains(condition, "\n") || test.is(Kind::named_expr)) condition = "(" + condition + ")";
  const std::string margin = syntax::indentation(task, statement) + (is_elif ? "    " : "");
  std::string text = (is_elif ? "else:\n" + margin : "") + "assert " + condition;

  if (const Block kept = statement.children(pruning->keeps_body ? Field::body : Field::orelse); !kept.empty()) {
    const std::string inner = syntax::indentation(task, *kept.front());
    std::string lines = edits.text({task.with_comments(*kept.front()).begin, kept.back()->span.end});
    lines = std::string(trim(lines));
    if (lines.starts_with("elif")) lines.erase(0, 2);
    text += "\n" + margin + replace_all(lines, "\n" + inner, "\n" + margin);
  }
  const uint32_t end = pruning->drops_rest ? statements_after(statement).back()->span.end : statement.span.end;
  edits.replace({statement.span.begin, end}, text);
}

}  // namespace kettlecorn::writer
