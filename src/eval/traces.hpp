// An evaluation's verdicts on definitions, as the tools of SOL-ExecBench and FlashInfer-Bench read them.
#pragma once

#include "store/store.hpp"

namespace kettlecorn {

inline constexpr const char* kTraceFolder = "eval_traces";

// Writes our files in that folder anew, from the store's finished evaluation. False if it has no definition.
bool write_traces(Store& store);

}  // namespace kettlecorn
