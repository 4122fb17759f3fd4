#pragma once

#include <optional>
#include <string>
#include <vector>

#include "store/parquet.hpp"

namespace kettlecorn {

// 3, as data frames and people write it: also 3.0 and "3", and with the `label` "level" also "level3" and "level_3".
std::optional<int64_t> whole_number(const Json& value, std::string_view label = {});

// What the rows of a dataset are known by: their `uuid`, or else an `id` that is a number, or else their position.
class RowIds {
 public:
  // Leaves the reader at its first row. Throws a UserError if a row has no id, or the id of another.
  explicit RowIds(ParquetReader& reader);

  int64_t size() const { return std::ssize(numbers_); }
  bool are_text() const { return !texts_.empty(); }
  // Where ids are text, this is the position.
  int64_t number(int64_t position) const { return numbers_.at(position); }
  std::string text(int64_t position) const {
    return are_text() ? texts_.at(position) : std::to_string(number(position));
  }

 private:
  std::vector<int64_t> numbers_;
  std::vector<std::string> texts_;
};

}  // namespace kettlecorn
