// What a dataset's row says of its task and of where that came from.
#pragma once

#include "spec/task.hpp"
#include "store/row_ids.hpp"

namespace kettlecorn {

struct RowOrigin {
  Task task;
  std::string split_id;
  std::vector<std::string> licences;
  std::vector<std::pair<std::string, std::string>> fields;  // such as `repo_name`

  // Those that of() reads, where the file has them.
  static const std::vector<std::string> kColumns;
  // Throws a Json::exception if a value has the wrong type.
  static RowOrigin of(const Json& row, const RowIds& ids, int64_t position);
};

}  // namespace kettlecorn
