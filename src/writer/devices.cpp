#include "writer/devices.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "syntax/scopes.hpp"
#include "util/text.hpp"
#include "writer/unwritable.hpp"

namespace kettlecorn::writer {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::Node;

// A launcher moves a constant with no axes itself.
bool is_on_host(const Trace& trace, const Value& value) {
  if (value.kind == ValueKind::Tensor) return value.on_host && (value.varies || !value.shape.empty());
  return value.kind == ValueKind::Sequence &&
         std::ranges::any_of(value.items, [&](size_t item) { return is_on_host(trace, trace.value(item)); });
}

// An expression for the device, from a variable of the operation, or else from its layer or its function's parameters.
std::string device_of(const SourceEdits& edits, const Node& operation) {
  const Trace& trace = edits.trace;
  const auto is_placed = [&](const Node& node) {
    const Observed values = trace.values(node);
    return all_are(values, ValueKind::Tensor) && std::ranges::none_of(values, &Value::on_host);
  };
  for (const Node& node : operation.walk()) {
    if (!syntax::dotted_name(node).empty() && is_placed(node) && !is_lazy(node, operation))
      return edits.text(node) + ".device";
  }
  const Node* callee = operation.child(Field::func);
  if (callee != nullptr && all_are(trace.values(*callee), ValueKind::Layer))
    return fmt::format("next({}.parameters()).device", edits.text(*callee));
  const Node* function = operation.enclosing(Kind::function_def);
  for (const Node* parameter : function != nullptr ? syntax::parameters(*function) : std::vector<const Node*>{}) {
    const auto reads_it = [&](const Node& node) { return node.is(Kind::name, parameter->text()) && !node.stores; };
    const auto agrees = [&](const Node& node) {
      return !reads_it(node) || trace.values(node).empty() || is_placed(node);
    };
    const auto shows = [&](const Node& node) { return reads_it(node) && is_placed(node); };
    if (std::ranges::all_of(function->walk(), agrees) && std::ranges::any_of(function->walk(), shows))
      return parameter->text() + ".device";
  }
  return {};
}

bool mixes_devices(const Trace& trace, const Node& node) {
  static const syntax::NameSet crossings = {"to",       "type",      "type_as",    "copy_",
                                            "view_as",  "expand_as", "reshape_as", "pack_padded_sequence",
                                            "ctc_loss", "CTCLoss"};
  if (node.is(Kind::call)) {
    const Observed callees = trace.values(*node.child(Field::func));
    if (callees.empty() || callees.front()->kind == ValueKind::Module || callees.front()->kind == ValueKind::Other ||
        crossings.contains(callees.front()->text) || callees.front()->text.starts_with("new"))
      return false;
  } else if (!node.is(Kind::bin_op) && !node.is(Kind::compare)) {
    return false;
  }
  const auto is_placed = [&](const Value* value) {
    const Value& first =
        value->kind == ValueKind::Sequence && !value->items.empty() ? trace.value(value->items[0]) : *value;
    return first.kind == ValueKind::Tensor && !first.on_host;
  };
  return std::ranges::any_of(trace.values(node), is_placed) && !host_operands(trace, node).empty();
}

}  // namespace

bool asks_for_device(const Trace& trace, const Node& test) {
  const std::string text = to_lower(trace.task().source(test));
  return contains(text, "cuda") || contains(text, "gpu") || contains(text, "device");
}

void name_devices(SourceEdits& edits) {
  static const syntax::NameSet tables = {"zeros", "ones", "full", "empty", "arange", "linspace", "eye", "tensor"};
  static const syntax::NameSet draws = {"rand", "randn", "randint", "randperm"};
  const Trace& trace = edits.trace;
  const auto nodes = trace.task().root().walk();
  if (std::ranges::none_of(nodes, [&](const Node& node) { return mixes_devices(trace, node); })) return;
  // Such a task moves its draws on a GPU, and so makes them on the CPU.
  const bool has_gpu_branch = std::ranges::any_of(nodes, [&](const Node& node) {
    return node.field == Field::test && node.parent()->is(Kind::if_stmt) && asks_for_device(trace, node);
  });
  for (const Node& call : nodes) {
    const Observed callees = call.is(Kind::call) ? trace.values(*call.child(Field::func)) : Observed{};
    if (!agree(callees) || callees.front()->kind != ValueKind::Function || trace.ran_in_constructor(call)) continue;
    const std::string& name = callees.front()->text;
    const bool may_move = tables.contains(name) || (draws.contains(name) && !has_gpu_branch);
    const bool lacks_device = std::ranges::any_of(trace.values(call), &Value::on_host) &&
                              syntax::keyword_argument(call, "device") == nullptr &&
                              syntax::keyword_argument(call, "") == nullptr;
    const std::string device = may_move && lacks_device ? device_of(edits, call) : "";
    if (device.empty()) continue;
    const uint32_t bracket = call.span.end - 1;
    const bool has_comma = contains(trace.task().source({call.children().back()->span.end, bracket}), ",");
    edits.replace({bracket, bracket}, fmt::format("{} device={}", has_comma ? "" : ",", device));
  }
}

std::vector<const Node*> host_operands(const Trace& trace, const Node& operation) {
  std::vector<const Node*> operands;
  for (const Node* child : operation.children()) {
    const bool is_method = child->field == Field::func && child->is(Kind::attribute);
    const Node* operand = is_method || child->is(Kind::keyword) ? child->child(Field::value) : child;
    if (std::ranges::any_of(trace.values(*operand), [&](const Value* value) { return is_on_host(trace, *value); }))
      operands.push_back(operand);
  }
  return operands;
}

void move_to_device(SourceEdits& edits, const Node& operation) {
  const Trace& trace = edits.trace;
  const bool stays =
      std::ranges::any_of(trace.values(operation), [&](const Value* result) { return is_on_host(trace, *result); });
  const std::string device = stays ? "" : device_of(edits, operation);
  if (device.empty()) throw Unwritable("work on tensors that stay on the CPU", operation);
  for (const Node* operand : host_operands(trace, operation)) {
    const Observed values = trace.values(*operand);
    const auto is_tensor = [&](size_t item) { return trace.value(item).kind == ValueKind::Tensor; };
    const auto holds_tensors = [&](const Value* value) {
      return value->kind == ValueKind::Sequence && std::ranges::all_of(value->items, is_tensor);
    };
    if (all_are(values, ValueKind::Tensor)) {
      edits.replace(operand->span, fmt::format("{}.to({})", edits.operand_text(*operand), device));
    } else if (std::ranges::all_of(values, holds_tensors)) {
      edits.replace(operand->span, fmt::format("tuple(each.to({}) for each in {})", device, edits.text(*operand)));
    } else {
      throw Unwritable("work on tensors that stay on the CPU", operation);
    }
  }
}

}  // namespace kettlecorn::writer
