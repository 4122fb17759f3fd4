#include "sizing/task_text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "syntax/edits.hpp"
#include "syntax/scopes.hpp"
#include "util/text.hpp"
#include "util/transformed.hpp"

namespace kettlecorn::sizing {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::Node;

std::string literal(const Size& size, bool is_list) {
  std::string values = fmt::format("{}", fmt::join(size.values, ", "));
  if (!size.is_sequence) return values;
  return is_list ? "[" + values + "]" : fmt::format("({}{})", values, size.values.size() == 1 ? "," : "");
}

const Node* last_binding(const syntax::Tree& task, std::string_view name) {
  const Node* found = nullptr;
  for (const Node* statement : task.statements()) {
    if (syntax::bound_names(*statement).contains(name)) found = statement;
  }
  return found;
}

std::string workloads_text(const std::vector<Workload>& workloads) {
  constexpr size_t kLineLength = 100;
  const auto entries = transformed(workloads, [](const Workload& workload) {
    const auto item = [](const Size& size) { return syntax::quote(size.name) + ": " + literal(size, true); };
    return "{" + join(transformed(workload.sizes, item), ", ") + "}";
  });
  const std::string line = "WORKLOADS = [" + join(entries, ", ") + "]";
  return line.size() <= kLineLength ? line : "WORKLOADS = [\n    " + join(entries, ",\n    ") + ",\n]";
}

}  // namespace

std::string with_globals(const syntax::Tree& task, const std::vector<Size>& sizes,
                         const std::optional<std::vector<Workload>>& workloads) {
  syntax::Edits edits(task);
  for (const Size& size : sizes) {
    const Node* statement = last_binding(task, size.name);
    const Node* value = statement != nullptr ? statement->child(Field::value) : nullptr;
    if (value == nullptr) continue;
    const std::string text = literal(size, value->is(Kind::list));
    if (syntax::bound_names(*statement).size() == 1) {
      edits.replace(value->span, text);
    } else {
      edits.insert(task.with_comments(*statement).end, fmt::format("\n{} = {}", size.name, text));
    }
  }
  if (!workloads) return edits.apply();
  const Node* listed = last_binding(task, "WORKLOADS");
  uint32_t end = 0;
  for (const Node* statement : task.statements()) {
    if (statement->is(Kind::assign) && statement != listed) end = task.with_comments(*statement).end;
  }
  if (listed != nullptr && workloads->empty()) {
    edits.replace(
        {end < listed->span.begin && trim(task.source({end, listed->span.begin})).empty() ? end : listed->span.begin,
         listed->span.end},
        "");
  } else if (listed != nullptr) {
    edits.replace(listed->span, workloads_text(*workloads));
  } else if (!workloads->empty()) {
    edits.insert(end, "\n\n" + workloads_text(*workloads));
  }
  return edits.apply();
}

}  // namespace kettlecorn::sizing
