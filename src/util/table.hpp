#pragma once

#include <string>
#include <vector>

namespace kettlecorn {

using Table = std::vector<std::vector<std::string>>;

// Rows as lines, with the columns aligned: the first `text_columns` to the left, and the rest to the right. Cells
// are made printable.
std::string format_table(const Table& table, size_t text_columns = 1);

}  // namespace kettlecorn
