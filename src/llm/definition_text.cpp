#include "llm/definition_text.hpp"

#include <fmt/format.h>

#include <set>

#include "util/text.hpp"

namespace kettlecorn::llm {
namespace {

constexpr size_t kMostListed = 8;

std::string item(const std::string& name, const std::string& what, const std::string& description) {
  return fmt::format("- `{}`: {}.{}{}\n", name, what, description.empty() ? "" : " ", one_line(description));
}

std::string describe_axis(const TaskSignature::Axis& axis, const TaskDefinition& definition) {
  if (axis.value) return fmt::format("always {}", *axis.value);
  if (!axis.is_variable()) return "`" + axis.expression + "`";
  std::set<int64_t> sizes;
  for (const DefinedWorkload& workload : definition.workloads) sizes.insert(workload.axes.at(axis.name));
  if (sizes.empty()) return "variable";
  return sizes.size() > kMostListed ? fmt::format("variable, from {} to {}", *sizes.begin(), *sizes.rbegin())
                                    : fmt::format("variable, such as {}", fmt::join(sizes, ", "));
}

std::string describe_tensors(const std::vector<TaskSignature::Tensor>& tensors) {
  std::string text;
  for (const auto& [name, shape, dtype, description] : tensors)
    text += item(name, shape ? fmt::format("{} [{}]", dtype, join(*shape, ", ")) : "a Python number", description);
  return text;
}

}  // namespace

std::string describe_definition(const TaskDefinition& definition) {
  const TaskSignature& signature = definition.signature;
  std::string text = definition.description.empty() ? "" : one_line(definition.description) + "\n\n";
  text += fmt::format("Its inputs:\n{}\nIts outputs:\n{}", describe_tensors(signature.inputs),
                      describe_tensors(signature.outputs));
  if (!signature.axes.empty()) text += "\nIts axes:\n";
  for (const TaskSignature::Axis& axis : signature.axes)
    text += item(axis.name, describe_axis(axis, definition), axis.description);
  for (const std::string& constraint : signature.constraints)
    text += fmt::format("- `{}` holds.\n", one_line(constraint));
  return text;
}

}  // namespace kettlecorn::llm
