#pragma once

#include <optional>
#include <string>

#include "dataset/pair_rows.hpp"

namespace kettlecorn {

struct AuditOptions {
  RunOptions run;
  RowChoice rows;
  bool prune = false;  // remove the folder's verdicts on other rows
  bool json = false;
};

// Judges each row's `triton_code` against its `python_code`. Prints a line for each row, in the file's order, and the
// totals; with a run folder it also writes audit.jsonl there. Returns how many rows a fault of ours left unjudged.
int64_t audit_dataset(const AuditOptions& options);

}  // namespace kettlecorn
