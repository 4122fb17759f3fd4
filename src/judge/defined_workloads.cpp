#include "judge/defined_workloads.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "util/text.hpp"
#include "util/transformed.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

KC_CALL(kTakeData, "definitions.take_data", void(std::string path));

std::set<std::string> paths_in(const DefinedWorkload& workload) {
  std::set<std::string> paths;
  for (const auto& [name, input] : workload.inputs) {
    if (input.kind == InputKind::Safetensors) paths.insert(input.path);
  }
  return paths;
}

double volume_of(const DefinedWorkload& workload) {
  double volume = 1;
  for (const auto& [name, size] : workload.axes) volume *= static_cast<double>(size);
  return volume;
}

Finding missing(const std::string& path) {
  return {Reason::MissingData,
          fmt::format("the data file {} is missing, or is no safetensors file, as a pointer of Git LFS is not",
                      shorten(one_line(path), 400))};
}

}  // namespace

std::vector<DefinedCall> order_workloads(const Task& task) {
  const TaskDefinition& definition = *task.definition();
  auto calls = transformed(definition.workloads, [&](const DefinedWorkload& workload) {
    return DefinedCall{definition.signature, workload};
  });
  if (calls.empty()) return calls;
  std::ranges::stable_sort(calls, std::greater(), [](const DefinedCall& call) { return volume_of(call.workload); });
  const auto first = std::ranges::min_element(calls, {}, [&](const DefinedCall& call) {
    const auto is_trivial = [](const auto& axis) { return axis.second < 2; };
    return std::tuple(check_data(task, call.workload).has_value(),
                      std::ranges::count_if(call.workload.axes, is_trivial), volume_of(call.workload));
  });
  std::rotate(calls.begin(), first, first + 1);
  return calls;
}

std::map<std::string, Json> axes_of(const DefinedWorkload& workload) {
  return {workload.axes.begin(), workload.axes.end()};
}

std::vector<Size> shrinkable_axes(const DefinedWorkload& workload) {
  std::vector<Size> sizes;
  if (!paths_in(workload).empty()) return sizes;
  for (const auto& axis : workload.axes) {
    const auto repeats_it = [&](const auto& input) {
      return input.second.value.is_number_integer() && input.second.value == axis.second;
    };
    if (std::ranges::none_of(workload.inputs, repeats_it)) sizes.push_back({axis.first, {axis.second}});
  }
  return sizes;
}

int narrowest_float(const TaskSignature& signature) {
  int64_t narrowest = 64;
  for (const TaskSignature::Tensor& input : signature.inputs) {
    const size_t at = input.dtype.find("float");
    if (at == std::string::npos || !input.shape) continue;
    const std::string_view rest = std::string_view(input.dtype).substr(at + std::string_view("float").size());
    narrowest = std::min(narrowest, parse_integer(rest.substr(0, rest.find('_'))).value_or(narrowest));
  }
  return static_cast<int>(narrowest);
}

MaybeFinding check_data(const Task& task, const DefinedWorkload& workload) {
  for (const std::string& path : paths_in(workload)) {
    if (!task.data_files().contains(path)) return missing(path);
  }
  return std::nullopt;
}

bool has_data(const Task& task) {
  const auto is_whole = [&](const DefinedWorkload& workload) { return !check_data(task, workload); };
  return task.definition() == nullptr || std::ranges::any_of(task.definition()->workloads, is_whole);
}

MaybeFinding send_data(const Task& task, const DefinedWorkload& workload, Worker& worker) {
  for (const std::string& path : paths_in(workload)) {
    const Fd file(::open(task.data_files().at(path).c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) return missing(path);
    const auto taken = worker.call(kTakeData, {path}, kLeastReferenceSeconds, {.descriptors = {file.get()}});
    if (taken.failure && taken.failure->kind != Failure::Kind::Exception) return task_failure(*taken.failure);
    if (taken.failure) {
      return Finding{Reason::MissingData,
                     fmt::format("the data file {} cannot be read: {}", shorten(one_line(path), 400),
                                 shorten(one_line(taken.failure->message), 200))};
    }
  }
  return std::nullopt;
}

}  // namespace kettlecorn
