#pragma once

#include "cli/arguments.hpp"
#include "dataset/pair_rows.hpp"

namespace kettlecorn {

// A dataset, and the flags that choose among its rows.
inline void declare_rows(Arguments& arguments, RowChoice& rows, const std::string& help) {
  arguments.add("dataset", rows.dataset, help).required().placeholder("DATASET");
  arguments.add("--uuid", rows.uuids, "Take only these rows, such as 7 or 1,4-10").placeholder("LIST");
  arguments.add("--limit", rows.limit, "Take only the first N rows; 0 takes all").range(0, 1e15).placeholder("N");
}

}  // namespace kettlecorn
