#pragma once

#include "dataset/ledger.hpp"
#include "store/parquet.hpp"
#include "worker/versions.hpp"

namespace kettlecorn {

// Writes the ledger's rows to the four files under datasets/. Each appears whole or not at all.
void write_datasets(Store& store, Ledger& ledger, const WorkerSettings& settings, const Versions& versions);

}  // namespace kettlecorn
