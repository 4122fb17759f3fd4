#include "mine/gpu_code.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace kettlecorn::mine {
namespace {

constexpr std::string_view kDevice = R"("cuda" if torch.cuda.is_available() else "cpu")";

// Whether a string such as "cuda:0" is used as a device, and is not only compared or printed.
bool is_device_name(const Node& string) {
  if (!string.is(Kind::string) || (string.text() != "cuda" && !string.text().starts_with("cuda:"))) return false;
  const Node& parent = *string.parent();
  if (parent.is(Kind::call))
    return callee_name(parent) == "to" || (callee_name(parent) == "device" && parent.children().size() == 2);
  const Node* named = parent.is(Kind::assign) ? parent.child(Field::targets) : &parent;
  return named->text().ends_with("device") || named->text().ends_with("DEVICE");
}

bool builds_extension(const Repository& repository, const Unit& unit, const Node& statement) {
  return statement.is(Kind::assign) && statement.parent()->is(Kind::module) &&
         statement.child(Field::value)->is(Kind::call) &&
         repository.resolve(unit, *statement.child(Field::value)->child(Field::func))
             .path.starts_with("torch.utils.cpp_extension.load");
}

bool needs_extension(const Repository& repository, const Unit& unit, const Node& code, std::set<const Node*>& seen) {
  constexpr std::size_t kMaxStatements = 12;
  if (builds_extension(repository, unit, code)) return true;
  if (seen.size() == kMaxStatements || !seen.insert(&code).second) return false;
  return std::ranges::any_of(code.walk(), [&](const Node& node) {
    if (!node.is(Kind::name) && !node.is(Kind::attribute) && !node.is(Kind::alias)) return false;
    const Resolution resolved =
        node.is(Kind::alias) ? repository.resolve_import(unit, node) : repository.resolve(unit, node);
    return resolved.variable.scope == nullptr && std::ranges::any_of(resolved.bindings, [&](const Binding& binding) {
             return needs_extension(repository, *resolved.variable.unit, *binding.statement, seen);
           });
  });
}

// The block of an `if` that runs for a tensor on a GPU; Field::other if that is not what it tests.
Field block_for_gpu(const Node& test, Field if_true = Field::body, Field if_false = Field::orelse) {
  if (test.is(Kind::unary_op, "not")) return block_for_gpu(*test.child(Field::operand), if_false, if_true);
  if (test.is(Kind::attribute, "is_cuda")) return if_true;
  if (!test.is(Kind::compare, "==") && !test.is(Kind::compare, "!=")) return Field::other;
  const Node& kind = *test.child(Field::comparators);
  if (!syntax::dotted_name(*test.child(Field::left)).ends_with(".device.type")) return Field::other;
  if (!kind.is(Kind::string, "cuda") && !kind.is(Kind::string, "cpu")) return Field::other;
  return (kind.text() == "cuda") == (test.text() == "==") ? if_true : if_false;
}

bool has_node(const std::vector<const Node*>& block, const auto& test) {
  return std::ranges::any_of(block,
                             [&](const Node* statement) { return std::ranges::any_of(statement->walk(), test); });
}

// The kept block must compute something, and do so on a GPU too. A `try` is a choice only if an import in it can fail.
bool stands_in(const ExtensionBranch& branch, const auto& needs_extension) {
  if (branch.choice->is(Kind::try_stmt)) {
    return has_node(branch.omitted, [&](const Node& node) { return is_import(node) && needs_extension(&node); });
  }
  return has_node(branch.kept, [](const Node& node) { return node.stores || node.is(Kind::return_stmt); }) &&
         !has_node(branch.kept, [](const Node& node) { return block_for_gpu(node) != Field::other; });
}

// Code that asks whether its device's name is "cuda" would take another branch once that name is changed.
bool compares_device_names(const Unit& unit) {
  return std::ranges::any_of(unit.tree.root().walk(), [](const Node& node) {
    if (!node.is(Kind::string) || (!node.text().starts_with("cuda") && node.text() != "cpu")) return false;
    const Node* comparison = node.enclosing(Kind::compare);
    return comparison != nullptr && block_for_gpu(*comparison) == Field::other;
  });
}

std::optional<ExtensionBranch> as_choice(const Node& node) {
  if (node.is(Kind::if_stmt)) {
    const Field gpu = block_for_gpu(*node.child(Field::test));
    if (gpu == Field::other || node.child(Field::orelse) == nullptr) return std::nullopt;
    return ExtensionBranch{&node, node.children(gpu), node.children(gpu == Field::body ? Field::orelse : Field::body)};
  }
  if (!node.is(Kind::try_stmt) || !node.parent()->is(Kind::module) || node.children(Field::handlers).size() != 1 ||
      node.child(Field::orelse) != nullptr || node.child(Field::finalbody) != nullptr)
    return std::nullopt;
  return ExtensionBranch{&node, node.children(Field::body), node.child(Field::handlers)->children(Field::body)};
}

}  // namespace

void make_gpu_optional(const Repository& repository, const Unit& unit, const Node& statement, bool keeps_cuda_calls,
                       syntax::Edits& edits) {
  for (const Node& node : statement.walk()) {
    if (node.enclosing(Kind::f_string) != nullptr) continue;
    if (is_device_name(node) && (!node.parent()->is(Kind::assign) || !compares_device_names(unit)))
      edits.replace(node.span, std::string(kDevice));
    if (!node.is(Kind::attribute)) continue;
    if (node.text() == "cuda" && node.field == Field::func && !keeps_cuda_calls &&
        unit.tree.source()[node.span.end] == '(' && repository.resolve(unit, node).sort == Resolution::Sort::unbound) {
      const auto name = static_cast<std::uint32_t>(node.span.end - node.text().size());
      edits.replace({name, node.parent()->span.end}, fmt::format("to({})", kDevice));
    } else if (node.text().ends_with("Tensor") && repository.resolve(unit, node).path == "torch.cuda." + node.text()) {
      edits.replace(node.span, fmt::format("(torch.cuda if torch.cuda.is_available() else torch).{}", node.text()));
    }
  }
}

std::vector<ExtensionBranch> extension_branches(const Repository& repository, const Unit& unit, const Node& statement) {
  std::vector<ExtensionBranch> found;
  for (const Node& node : statement.walk()) {
    const std::optional<ExtensionBranch> branch = as_choice(node);
    if (!branch || (!found.empty() && found.back().choice->contains(node))) continue;
    const auto needs_it = [&](const Node* part) {
      std::set<const Node*> seen = {&statement};
      return needs_extension(repository, unit, *part, seen);
    };
    if (std::ranges::any_of(branch->omitted, needs_it) && std::ranges::none_of(branch->kept, needs_it) &&
        stands_in(*branch, needs_it))
      found.push_back(*branch);
  }
  return found;
}

void take_pytorch_branch(const syntax::Tree& tree, const ExtensionBranch& branch, syntax::Edits& edits) {
  const syntax::Span omitted = {branch.omitted.front()->span.begin, branch.omitted.back()->span.end};
  if (branch.choice->is(Kind::try_stmt)) return edits.replace(omitted, R"(raise ImportError("no CUDA extension"))");
  const bool keeps_body = branch.kept.front()->field == Field::body;
  edits.replace(branch.choice->child(Field::test)->span, keeps_body ? "True" : "False");
  edits.replace(omitted, tree.source(omitted).starts_with("elif") ? "else: pass" : "pass");
}

}  // namespace kettlecorn::mine
