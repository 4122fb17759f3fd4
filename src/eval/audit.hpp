#pragma once

#include <optional>
#include <string>

#include "run/division.hpp"
#include "run/run.hpp"

namespace kettlecorn {

struct AuditOptions {
  RunOptions run;
  fs::path dataset;
  std::string uuids;   // such as "1,4-10"; empty for all
  int64_t limit = 0;   // zero for all
  bool prune = false;  // remove the folder's verdicts on other rows
  bool json = false;
  bool mode_given = false;  // otherwise the rows name it, as they do `backward` and each its precision
  std::optional<Shard> shard;
};

// Judges each row's `triton_code` against its `python_code`. Prints a line for each row, in the file's order, and the
// totals; with a run folder it also writes audit.jsonl there. Returns how many rows a fault of ours left unjudged.
int64_t audit_dataset(const AuditOptions& options);

}  // namespace kettlecorn
