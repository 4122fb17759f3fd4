#include "spec/definition.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "spec/fields.hpp"
#include "util/error.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr std::string_view kComment = "\n\n\n# Kettlecorn reads this task's definition from here: ";
constexpr double kLargestAxis = 0x1p53;

// Calls `read(name, entry)` for each entry of an object of objects. Its errors gain the entry's name.
void for_each_entry(const Json& parent, const char* key, const auto& read) {
  const Json& entries = required_field(parent, key, &Json::is_object, "an object");
  for (const auto& item : entries.items()) {
    const Json& entry = required_field(entries, item.key(), &Json::is_object, "an object");
    try {
      read(item.key(), entry);
    } catch (const UserError& error) {
      throw UserError(fmt::format("in {}.{}, {}", key, shorten(one_line(item.key()), 100), error.what()));
    }
  }
}

int64_t size_at(const Json& object, const std::string& key) {
  const auto size = required_field(object, key, &Json::is_number, "a number").get<double>();
  if (size >= 0 && size <= kLargestAxis && size == std::floor(size)) return static_cast<int64_t>(size);
  throw UserError(fmt::format(R"("{}" is {}, which is no size)", key, size));
}

TaskSignature::Axis read_axis(const std::string& name, const Json& entry) {
  TaskSignature::Axis axis{.name = name, .description = optional_text(entry, "description")};
  const std::string type = required_text(entry, "type");
  if (type == "const") axis.value = size_at(entry, "value");
  if (type == "expr") axis.expression = required_text(entry, "expression");
  if (axis.is_variable() && type != "var") throw UserError("it is neither const, var nor expr with an expression");
  return axis;
}

std::vector<TaskSignature::Tensor> read_tensors(const Json& definition, const char* key) {
  std::vector<TaskSignature::Tensor> tensors;
  for_each_entry(definition, key, [&](const std::string& name, const Json& entry) {
    tensors.push_back({name, std::nullopt, required_text(entry, "dtype"), optional_text(entry, "description")});
    const Json* shape = optional_field(entry, "shape", &Json::is_array, "a list or null");
    if (shape == nullptr) return;
    std::vector<std::string>& sizes = tensors.back().shape.emplace();
    for (const Json& size : *shape) sizes.push_back(size.is_string() ? size.get<std::string>() : dump_json(size));
  });
  return tensors;
}

DefinedWorkload::Input read_input(const Json& entry) {
  const auto kind = kInputKinds.find(required_text(entry, "type"));
  if (!kind) throw UserError("its type is none of " + join(kInputKinds.all(), ", "));
  DefinedWorkload::Input input{.kind = *kind};
  if (kind == InputKind::Scalar) {
    const bool is_truth = entry.value("value", Json()).is_boolean();
    input.value = is_truth ? entry.at("value") : required_field(entry, "value", &Json::is_number, "a number");
  } else if (kind == InputKind::Safetensors) {
    input.path = required_text(entry, "path");
    input.key = required_text(entry, "tensor_key");
  }
  return input;
}

std::optional<StatedTolerance> read_tolerance(const Json& workload) {
  const Json* given = optional_field(workload, "tolerance", &Json::is_object, "an object");
  if (given == nullptr || given->empty()) return std::nullopt;
  const auto number = [&](const char* key, double most = INFINITY) -> std::optional<double> {
    const Json* found = optional_field(*given, key, &Json::is_number, "a number");
    if (found == nullptr) return std::nullopt;
    if (*found < 0 || *found > most) throw UserError(fmt::format(R"("{}" cannot be {})", key, dump_json(*found)));
    return found->get<double>();
  };
  const StatedTolerance usual;
  return StatedTolerance{number("max_atol").value_or(usual.absolute), number("max_rtol").value_or(usual.relative),
                         number("required_matched_ratio", 1).value_or(usual.matched_share), number("max_error_cap")};
}

}  // namespace

TaskDefinition::TaskDefinition(const Json& definition, Suite suite)
    : name(required_text(definition, "name")),
      description(optional_text(definition, "description")),
      reference(required_text(definition, "reference")),
      record(dump_json(definition)),
      signature{.suite = suite,
                .op_type = optional_text(definition, "op_type"),
                .inputs = read_tensors(definition, "inputs"),
                .outputs = read_tensors(definition, "outputs"),
                .constraints = optional_texts(definition, "constraints"),
                .input_function = optional_text(definition, "custom_inputs_entrypoint")} {
  for_each_entry(definition, "axes",
                 [&](const std::string& axis, const Json& entry) { signature.axes.push_back(read_axis(axis, entry)); });
}

void TaskDefinition::add_workload(const Json& workload) {
  if (workloads.size() == kMostWorkloads) throw UserError(fmt::format("the limit is {} workloads", kMostWorkloads));
  DefinedWorkload read{.id = required_text(workload, "uuid"), .tolerance = read_tolerance(workload)};
  if (std::ranges::count(workloads, read.id, &DefinedWorkload::id) > 0)
    throw UserError("an earlier workload has the uuid " + shorten(one_line(read.id), 100));
  const Json& axes = required_field(workload, "axes", &Json::is_object, "an object");
  for (const TaskSignature::Axis& axis : signature.axes) {
    if (axis.is_variable()) read.axes[axis.name] = size_at(axes, axis.name);
  }
  for_each_entry(workload, "inputs", [&](const std::string& input, const Json& entry) {
    if (std::ranges::count(signature.inputs, input, &TaskSignature::Tensor::name) == 0)
      throw UserError("the definition has no such input");
    read.inputs[input] = read_input(entry);
    if (read.inputs[input].kind == InputKind::Custom && signature.input_function.empty())
      throw UserError(R"(it is custom, and the definition has no "custom_inputs_entrypoint")");
  });
  read.record = dump_json(workload);
  workloads.push_back(std::move(read));
}

std::string TaskDefinition::text() const {
  Json rest = {
      {"suite", kSuites.of(signature.suite)}, {"definition", Json::parse(record)}, {"workloads", Json::array()}};
  rest["definition"].erase("reference");
  for (const DefinedWorkload& workload : workloads) rest["workloads"].push_back(Json::parse(workload.record));
  return fmt::format("{}{}{}\n", reference, kComment, dump_json(rest));
}

std::optional<TaskDefinition> TaskDefinition::of_text(std::string_view text) {
  const size_t at = text.rfind(kComment);
  if (at == std::string_view::npos) return std::nullopt;
  const std::string_view comment = text.substr(at + kComment.size());
  try {
    const Json rest = parse_object(comment.substr(0, comment.find('\n')));
    Json record = required_field(rest, "definition", &Json::is_object, "an object");
    record["reference"] = text.substr(0, at);
    TaskDefinition definition(record, kSuites.find(text_at(rest, "suite")).value_or(Suite::SolExecBench));
    for (const Json& workload : required_field(rest, "workloads", &Json::is_array, "a list"))
      definition.add_workload(workload);
    return definition;
  } catch (const UserError&) {
    return std::nullopt;  // the judge then says that it has no inputs
  }
}

}  // namespace kettlecorn
