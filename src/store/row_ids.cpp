#include "store/row_ids.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "util/error.hpp"
#include "util/json.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

constexpr int64_t kIdsAtOnce = 16384;

std::vector<Json> read_column(ParquetReader& reader, const std::string& column) {
  std::vector<Json> values;
  for (Json rows = reader.next({column}, kIdsAtOnce); !rows.empty(); rows = reader.next({column}, kIdsAtOnce)) {
    for (Json& row : rows) values.push_back(std::move(row.at(column)));
  }
  reader.rewind();
  return values;
}

bool is_count(const Json& value) { return whole_number(value).value_or(-1) >= 0; }

}  // namespace

std::optional<int64_t> whole_number(const Json& value, std::string_view label) {
  if (value.is_number_integer()) return parse_integer(value.dump());
  if (value.is_number()) {
    const auto number = value.get<double>();
    return std::abs(number) < 1e15 && std::fmod(number, 1) == 0 ? std::optional(value.get<int64_t>()) : std::nullopt;
  }
  std::string_view text = value.is_string() ? trim(value.get_ref<const std::string&>()) : "";
  if (!label.empty() && text.starts_with(label)) {
    text.remove_prefix(label.size());
    if (text.starts_with('_')) text.remove_prefix(1);
  }
  if (text.ends_with(".0")) text.remove_suffix(2);
  return parse_integer(text);
}

RowIds::RowIds(ParquetReader& reader) : numbers_(reader.rows()) {
  std::iota(numbers_.begin(), numbers_.end(), 0);
  const std::string column = reader.has("uuid") ? "uuid" : "id";
  const std::vector<Json> values = reader.has(column) ? read_column(reader, column) : std::vector<Json>();
  const bool numbered = std::ranges::all_of(values, is_count);
  if (column == "id" && (values.empty() || !numbered)) {
    fmt::print(stderr, "kettlecorn: {} has no column uuid, so its rows are numbered from 0\n", reader.path().string());
    return;
  }
  std::unordered_map<std::string, size_t> positions;
  for (size_t position = 0; position < values.size(); ++position) {
    const Json& value = values[position];
    // A worker sends NaN, which is how a data frame shows a missing number, as "nan".
    if (value.is_null() || value == "nan" || value == "") {
      throw UserError(fmt::format("{}: row {} has no {}", reader.path().string(), position, column));
    }
    const auto number = whole_number(value);
    if (numbered) {
      numbers_.at(position) = number.value_or(0);
    } else {
      texts_.push_back(value.is_string() ? value.get<std::string>() : number ? std::to_string(*number) : value.dump());
    }
    const auto [first, is_new] = positions.emplace(text(static_cast<int64_t>(position)), position);
    if (is_new) continue;
    throw UserError(fmt::format("{}: rows {} and {} both have the {} {}: give each row its own", reader.path().string(),
                                first->second, position, column, shorten(one_line(first->first), 100)));
  }
}

}  // namespace kettlecorn
