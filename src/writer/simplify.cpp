#include <fmt/format.h>

#include <algorithm>

#include "util/text.hpp"
#include "writer/certainty.hpp"
#include "writer/devices.hpp"
#include "writer/formula.hpp"
#include "writer/in_place.hpp"
#include "writer/layers.hpp"
#include "writer/source_edits.hpp"
#include "writer/unwritable.hpp"

namespace kettlecorn::writer {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::Node;

bool is_read(const Node& name) {
  const Node* function = name.enclosing(Kind::function_def);
  return !name.is(Kind::name) || function == nullptr || std::ranges::any_of(function->walk(), [&](const Node& other) {
    return other.is(Kind::name, name.text()) && !other.stores;
  });
}

void expand_assignment(SourceEdits& edits, const Node& statement) {
  if (may_have_alias(statement, *statement.child(Field::target)))
    throw Unwritable("arithmetic in place on a tensor that has another name");
  const Node& value = *statement.child(Field::value);
  const bool binds_tighter =
      value.is(Kind::bin_op) && contains("+-", statement.text()) && contains("* / @ **", value.text());
  edits.replace(statement.span,
                fmt::format("{0} = {0} {1} {2}", edits.text(*statement.child(Field::target)), statement.text(),
                            binds_tighter ? edits.text(value) : edits.operand_text(value)));
}

// A kernel makes a new tensor, so the result of `x.mul_(2).relu_()` must be assigned to `x`, or else copied into it.
bool keep_write(SourceEdits& edits, const OperatorTable& table, const Node& call) {
  const Trace& trace = edits.trace;
  const Node* tensor = written_tensor(trace, call);
  if (tensor == nullptr || !is_repeatable(*tensor) || table.formula(call.child(Field::func)->text()) == nullptr)
    return false;
  const Node* owner = tensor->is(Kind::attribute, "data") ? tensor->child(Field::value) : tensor;
  const bool is_statement = call.parent()->is(Kind::expr_stmt);
  // `.data` only evades autograd.
  if (is_statement && owner->is(Kind::name) && is_private_tensor(trace, *owner) &&
      (owner == tensor || !trace.has_backward())) {
    edits.replace(tensor->span, owner->text());
    edits.replace(call.span, owner->text() + " = " + edits.text(call));
  } else if (is_statement || is_part_of_another(*owner)) {
    edits.replace(call.span, fmt::format("{}.copy_({})", edits.operand_text(*tensor), edits.text(call)));
  } else {
    return false;
  }
  return true;
}

// `values, _ = x.max(1)`.
void select_field(SourceEdits& edits, const OperatorTable& table, const Node& statement) {
  const Node& call = *statement.child(Field::value);
  const std::vector<const Node*> targets = statement.child(Field::targets)->children(Field::elts);
  const Observed callee = edits.trace.values(*call.child(Field::func));
  if (targets.size() != 2 || !agree(callee) || table.formula(callee.front()->text + "_values") == nullptr) return;
  if (is_read(*targets[0]) && is_read(*targets[1])) return;
  const bool wants_values = is_read(*targets[0]);
  edits.replace(statement.span, fmt::format("{} = {}.{}", edits.text(*targets[wants_values ? 0 : 1]), edits.text(call),
                                            wants_values ? "values" : "indices"));
}

// Attention's weights need the whole matrix of scores, and are seldom used.
bool skip_attention_weights(SourceEdits& edits, const Node& call) {
  const Node& parent = *call.parent();
  const Node* targets = parent.is(Kind::assign) ? parent.child(Field::targets) : nullptr;
  const bool takes_first = parent.is(Kind::subscript) && parent.child(Field::slice)->is(Kind::integer, "0");
  const bool drops_second =
      targets != nullptr && targets->children().size() == 2 && !is_read(*targets->children().back());
  if (syntax::keyword_argument(call, "need_weights") != nullptr || (!takes_first && !drops_second)) return false;
  const uint32_t end = call.children().back()->span.end;
  edits.replace({end, end}, ", need_weights=False");
  return true;
}

// einops' `reduce`, where it only removes axes.
void use_torch_reduction(SourceEdits& edits, const Node& call, const Value& callee) {
  const Trace& trace = edits.trace;
  const std::vector<const Node*> arguments = call.children(Field::args);
  std::string pattern;
  std::string reduction;
  if (callee.kind == ValueKind::Layer) {
    pattern = replace_all(trace.value(callee.attributes.at("pattern")).text, "'", "");
    reduction = replace_all(trace.value(callee.attributes.at("reduction")).text, "'", "");
  } else if (arguments.size() == 3 && arguments[1]->is(Kind::string) && arguments[2]->is(Kind::string)) {
    pattern = arguments[1]->text();
    reduction = arguments[2]->text();
  }
  const size_t arrow = pattern.find("->");
  if (arrow == std::string::npos || contains(pattern, "(")) return;
  const auto words = [](std::string_view side) {
    std::vector<std::string_view> parts = split(side, ' ');
    std::erase(parts, "");
    return parts;
  };
  const std::vector<std::string_view> before = words(std::string_view(pattern).substr(0, arrow));
  const std::vector<std::string_view> after = words(std::string_view(pattern).substr(arrow + 2));
  const int rank = static_cast<int>(largest_shape(trace.values(*arguments[0])).size());
  std::vector<int> dims;
  auto kept = after.begin();
  for (int axis = 0; const std::string_view word : before) {
    const int end = axis + (word == "..." ? rank + 1 - static_cast<int>(before.size()) : 1);
    const bool stays = kept != after.end() && *kept == word;
    kept += stays ? 1 : 0;
    for (; axis < end; ++axis) {
      if (!stays) dims.push_back(axis);
    }
  }
  if (kept != after.end() || dims.empty()) return;
  if (callee.kind == ValueKind::Layer &&
      uncertain_parameters(trace, *call.child(Field::func)) != std::vector<std::string>{}) {
    const std::string layer = edits.text(*call.child(Field::func));
    if (!edits.assert_before(
            call, fmt::format(R"(({0}.pattern, {0}.reduction) == ("{1}", "{2}"))", layer, pattern, reduction)))
      return;
  }
  edits.replace(call.span,
                fmt::format("{}.{}({})", edits.operand_text(*arguments[0]),
                            reduction == "max" || reduction == "min" ? "a" + reduction : reduction,
                            dims.size() == 1 ? std::to_string(dims[0]) : fmt::format("({})", fmt::join(dims, ", "))));
}

void split_by_class(SourceEdits& edits, const OperatorTable& table, const Node& call, const Observed& callees) {
  std::vector<std::string> conditions;
  bool has_others = false;
  for (const Value* callee : callees) {
    const std::string& name = callee->text;
    const bool is_known =
        name == "Sequential" || table.formula(name) != nullptr || table.layer_expansion(name) != nullptr;
    const std::string condition =
        fmt::format("isinstance({}, nn.{})", layer_text(edits, *call.child(Field::func)), name);
    if (callee->kind != ValueKind::Layer || !is_known || name == "Identity" || name.starts_with("Dropout")) {
      has_others = true;
    } else if (std::ranges::count(conditions, condition) == 0) {
      conditions.push_back(condition);
    }
  }
  if (!has_others) conditions.pop_back();
  if (!conditions.empty()) edits.split(call, conditions);
}

// A wrapper passes `*args` and `**kwargs` on, though a layer takes none.
bool drop_empty_arguments(SourceEdits& edits, const Node& call) {
  const std::vector<const Node*> parts = call.children();
  const Node& last = *parts.back();
  if (parts.size() < 3 || (!last.is(Kind::starred) && !last.is(Kind::keyword, ""))) return false;
  const Node& rest = *last.child(Field::value);
  const Observed values = edits.trace.values(rest);
  const bool is_empty = agree(values) && (values.front()->text == "()" || values.front()->text == "{}");
  if (!is_empty || edits.trace.has_work_within(rest)) return false;
  // Modules of the task may be given some at the same place, so they get a call of their own first.
  if (!agree(edits.trace.values(*call.child(Field::func))) ||
      !edits.assert_before(call, "not " + edits.operand_text(rest)))
    return false;
  const std::string_view between = edits.trace.task().source({parts[parts.size() - 2]->span.end, last.span.begin});
  edits.replace({last.span.begin - static_cast<uint32_t>(between.size() - between.rfind(',')), last.span.end}, "");
  return true;
}

void convert_numpy_scalars(SourceEdits& edits, const Node& operation) {
  for (const Node* child : operation.children()) {
    const Node& operand = child->is(Kind::keyword) ? *child->child(Field::value) : *child;
    const Observed values = edits.trace.values(operand);
    if (!values.empty() && std::ranges::all_of(values, &Value::is_numpy))
      edits.replace(operand.span, edits.operand_text(operand) + ".item()");
  }
}

// A loss's `size_average` and `reduce`, which are older than `reduction`.
bool name_reduction(SourceEdits& edits, const Node& call) {
  const Node* averages = syntax::keyword_argument(call, "size_average");
  const Node* reduces = syntax::keyword_argument(call, "reduce");
  if ((averages == nullptr && reduces == nullptr) || syntax::keyword_argument(call, "reduction") != nullptr)
    return false;
  const auto is_written_out = [](const Node* flag) { return flag == nullptr || flag->is(Kind::boolean); };
  const auto is_off = [](const Node* flag) { return flag != nullptr && flag->text() == "False"; };
  if (!is_written_out(averages) || !is_written_out(reduces)) return false;
  std::vector<std::string> arguments;
  for (const Node* part : call.children()) {
    const bool is_old = part->is(Kind::keyword, "size_average") || part->is(Kind::keyword, "reduce");
    if (part->field != Field::func && !is_old) arguments.push_back(edits.text(*part));
  }
  edits.replace(call.span,
                fmt::format(R"({}({}, reduction="{}"))", edits.text(*call.child(Field::func)), join(arguments, ", "),
                            is_off(reduces)    ? "none"
                            : is_off(averages) ? "sum"
                                               : "mean"));
  return true;
}

// PyTorch writes a sequence's lengths with no operator, which the judge cannot tell from hidden work. A list of lengths
// becomes a tensor in the same way.
bool simplify_packing(SourceEdits& edits, const OperatorTable& table, const Node& call) {
  const Node& callee = *call.child(Field::func);
  const Observed functions = edits.trace.values(callee);
  if (!agree(functions) || functions.front()->kind != ValueKind::Function) return false;
  if (functions.front()->text == "pad_packed_sequence") {
    edits.add_function(table.expansions(), *table.function_expansion("pad_packed"));
    edits.replace(callee.span, "pad_packed");
    return true;
  }
  const std::vector<const Node*> arguments = call.children(Field::args);
  const Node* lengths = arguments.size() > 1 ? arguments[1] : syntax::keyword_argument(call, "lengths");
  if (functions.front()->text != "pack_padded_sequence" || lengths == nullptr || !lengths->is(Kind::call)) return false;
  const Node& method = *lengths->child(Field::func);
  if (!all_are(edits.trace.values(method), ValueKind::Method) ||
      (method.text() != "tolist" && method.text() != "numpy"))
    return false;
  const std::string tensor = edits.operand_text(*method.child(Field::value));
  edits.replace(lengths->span, tensor.ends_with(".cpu()") ? tensor : tensor + ".cpu()");
  return true;
}

// Whether it made a change.
bool simplify_call(SourceEdits& edits, const OperatorTable& table, const Node& call) {
  const Observed callees = edits.trace.values(*call.child(Field::func));
  if (callees.empty()) return false;
  const std::string& name = callees.front()->text;
  if (drop_empty_arguments(edits, call)) return true;
  if (callees.front()->kind == ValueKind::Function && !contains(name, "scatter") && name_reduction(edits, call))
    return true;
  if (call.child(Field::func)->is(Kind::name, "sum") && callees.front()->kind == ValueKind::Other) {
    edits.add_function(table.expansions(), *table.function_expansion("total_of"));
    edits.replace(call.child(Field::func)->span, "total_of");
  } else if (!agree(callees)) {
    split_by_class(edits, table, call, callees);
  } else if (name == "Sequential" && callees.front()->kind == ValueKind::Layer) {
    try {
      unroll_sequential(edits, call);
    } catch (const Unwritable& error) {
      throw Unwritable(error.what(), call);
    }
  } else if (name == "einops_reduce" || name == "einops_Reduce") {
    use_torch_reduction(edits, call, *callees.front());
  } else {
    return name == "MultiheadAttention" && skip_attention_weights(edits, call);
  }
  return true;
}

}  // namespace

void simplify(SourceEdits& edits, const OperatorTable& table) {
  const Trace& trace = edits.trace;
  name_devices(edits);
  if (!edits.empty()) return;
  const auto nodes = trace.task().root().walk();
  std::set<const Node*> changed;  // A statement is changed once in a round, since a change may replace all of it.
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (node->is(Kind::if_stmt)) prune_branches(edits, *node);
    if (node->is(Kind::call) && !changed.contains(&statement_of(*node))) inline_helper(edits, *node);
    if (trace.latitude.is_partial && may_show_its_write(trace, *node)) throw Unwritable("a write in place", *node);
    if (!trace.work(*node).empty() && !changed.contains(&statement_of(*node)) && simplify_masking(edits, table, *node))
      changed.insert(&statement_of(*node));
    if (node->is(Kind::call) && trace.latitude.is_partial && simplify_packing(edits, table, *node))
      changed.insert(&statement_of(*node));
    const Node* value = node->is(Kind::assign) ? node->child(Field::value) : &*node;
    if (trace.work(*value).empty() || changed.contains(&statement_of(*node))) continue;
    convert_numpy_scalars(edits, *node);
    if (node->is(Kind::aug_assign)) expand_assignment(edits, *node);
    if (node->is(Kind::assign) && value->is(Kind::call)) select_field(edits, table, *node);
    if (node->is(Kind::call) && (keep_write(edits, table, *node) || simplify_call(edits, table, *node)))
      changed.insert(&statement_of(*node));
  }
}

}  // namespace kettlecorn::writer
