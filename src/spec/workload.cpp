#include "spec/workload.hpp"

#include <fmt/ranges.h>

#include "util/json.hpp"

namespace kettlecorn {

std::string Workload::describe() const {
  std::string text;
  for (const auto& [name, values, is_sequence] : sizes) {
    const std::string list = fmt::format("{}", fmt::join(values, ", "));
    text += fmt::format("{}{} = {}", text.empty() ? "" : ", ", name, is_sequence ? "[" + list + "]" : list);
  }
  return text;
}

void to_json(Json& json, const Workload& workload) {
  json = Json::object();
  for (const Size& size : workload.sizes) json[size.name] = size.is_sequence ? Json(size.values) : Json(size.values[0]);
}

void from_json(const Json& json, Workload& workload) {
  workload.sizes.clear();
  for (const auto& [name, value] : json.items()) {
    const Json values = value.is_array() ? value : Json::array({value});
    workload.sizes.push_back({name, values.get<std::vector<int64_t>>(), value.is_array()});
  }
}

}  // namespace kettlecorn
