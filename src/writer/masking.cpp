// Selecting with a mask gives a shape that depends on values. Where that shape is not needed, `where` does the same.
#include <fmt/format.h>

#include <algorithm>

#include "writer/formula.hpp"
#include "writer/in_place.hpp"
#include "writer/source_edits.hpp"

namespace kettlecorn::writer {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::Node;

struct Selection {
  const Node* tensor = nullptr;
  const Node* mask = nullptr;
};

std::set<Shape> shapes_of(const Observed& tensors) {
  std::set<Shape> shapes;
  for (const Value* tensor : tensors) shapes.insert(tensor->shape);
  return shapes;
}

// The arguments of a call of that function, or of that method with its tensor first. None for any other expression.
std::vector<const Node*> arguments_of(const Trace& trace, const Node& call, std::string_view name) {
  if (!call.is(Kind::call) || call.child(Field::keywords) != nullptr) return {};
  const Node& callee = *call.child(Field::func);
  if (!callee.is(Kind::attribute, name)) return {};
  std::vector<const Node*> arguments = call.children(Field::args);
  if (all_are(trace.values(callee), ValueKind::Function)) return arguments;
  arguments.insert(arguments.begin(), callee.child(Field::value));
  return all_are(trace.values(callee), ValueKind::Method) ? arguments : std::vector<const Node*>{};
}

// `x[mask]` or `x.masked_select(mask)`, with a mask of the tensor's own shape.
std::optional<Selection> selection_of(const Trace& trace, const Node& node) {
  const std::vector<const Node*> parts =
      node.is(Kind::subscript) ? node.children() : arguments_of(trace, node, "masked_select");
  if (parts.size() != 2) return {};
  const Observed tensors = trace.values(*parts[0]);
  const Observed masks = trace.values(*parts[1]);
  const bool fits = all_are(tensors, ValueKind::Tensor) && agree(masks) && masks.front()->text == "torch.bool" &&
                    shapes_of(tensors) == shapes_of(masks) && is_float_type(tensors.front()->text);
  return fits ? std::optional(Selection{parts[0], parts[1]}) : std::nullopt;
}

// `x[mask] = 0`.
bool fill(SourceEdits& edits, const Node& statement) {
  const Trace& trace = edits.trace;
  const std::vector<const Node*> targets = statement.children(Field::targets);
  if (targets.size() != 1) return false;
  const std::optional<Selection> selection = selection_of(trace, *targets[0]);
  const Node& value = *statement.child(Field::value);
  const bool is_number =
      value.is(Kind::integer) || value.is(Kind::real) || all_are(trace.values(value), ValueKind::Plain);
  if (!selection || !is_number || !is_repeatable(*selection->tensor)) return false;
  const std::string tensor = edits.operand_text(*selection->tensor);
  const std::string filled =
      fmt::format("{}.masked_fill({}, {})", tensor, edits.text(*selection->mask), edits.text(value));
  const bool may_rebind = selection->tensor->is(Kind::name) && is_private_tensor(trace, *selection->tensor);
  edits.replace(statement.span, may_rebind ? tensor + " = " + filled : fmt::format("{}.copy_({})", tensor, filled));
  return true;
}

}  // namespace

bool simplify_masking(SourceEdits& edits, const OperatorTable& table, const Node& node) {
  if (node.is(Kind::assign)) return fill(edits, node);
  for (const std::string reduction : {"sum", "mean"}) {
    const std::vector<const Node*> arguments = arguments_of(edits.trace, node, reduction);
    if (arguments.size() != 1) continue;
    const std::optional<Selection> selection = selection_of(edits.trace, *arguments[0]);
    if (!selection) continue;
    const Node& function = *table.function_expansion(reduction + "_where");
    edits.add_function(table.expansions(), function);
    edits.replace(node.span, fmt::format("{}({}, {})", function.text(), edits.text(*selection->mask),
                                         edits.text(*selection->tensor)));
    return true;
  }
  return false;
}

}  // namespace kettlecorn::writer
