// An evaluation's verdicts on definitions, as the tools of SOL-ExecBench and FlashInfer-Bench read them.
#pragma once

#include "store/store.hpp"

namespace kettlecorn {

inline constexpr const char* kTraceFolder = "eval_traces";

// Writes that folder anew from the store's finished evaluation. False if none of its tasks is a definition.
bool write_traces(Store& store);

}  // namespace kettlecorn
