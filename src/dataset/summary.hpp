#pragma once

#include <string>

#include "dataset/ledger.hpp"
#include "util/json_fwd.hpp"

namespace kettlecorn {

using Ranking = std::vector<std::pair<std::string, int64_t>>;
Ranking largest_first(const std::map<std::string, int64_t>& counts);

// "3 classes", or "3 classes and 2 functions".
std::string describe_found(int64_t classes, int64_t functions);

// summary.json, or summary.kettlecorn.json where another tool's file has that name.
fs::path summary_file(const fs::path& folder);

// Writes the summary: the totals, `settings` (a JSON object), and the counts of each source.
void write_summary(Store& store, Ledger& ledger, const Json& settings);

// The totals and the first sources, for people.
std::string describe_build(Ledger& ledger);

}  // namespace kettlecorn
