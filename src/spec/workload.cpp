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

}  // namespace kettlecorn
