#include "dataset/row_origin.hpp"

#include <fmt/core.h>

#include "spec/split.hpp"
#include "util/json.hpp"

namespace kettlecorn {

const std::vector<std::string> RowOrigin::kColumns = {"id",        "synthetic", "licenses",    "repo_name",
                                                      "repo_link", "sha",       "source_path", "module_name"};

RowOrigin RowOrigin::of(const Json& row, const RowIds& ids, int64_t position) {
  const auto has = [&](const char* column) { return row.contains(column) && !row.at(column).is_null(); };
  const auto text = [&](const char* column) { return has(column) ? row.at(column).get<std::string>() : ""; };
  const bool has_id = has("id") && row.at("id").is_string();
  const std::string id = has_id ? text("id") : fmt::format("{}_{}", ids.text(position), text("entry_point"));
  RowOrigin origin = {{{id, 0, ids.number(position)}, text("python_code"), text("entry_point")}, levelled_id(row)};
  if (origin.split_id.empty()) origin.split_id = kettlecorn::split_id(origin.task);
  if (has("licenses")) row.at("licenses").get_to(origin.licences);
  for (const char* column : {"repo_name", "repo_link", "sha", "source_path", "module_name"}) {
    if (row.contains(column)) origin.fields.emplace_back(column, text_at(row, column));
  }
  return origin;
}

}  // namespace kettlecorn
